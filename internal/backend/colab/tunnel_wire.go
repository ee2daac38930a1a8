package colab

import (
	"encoding/json"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/colab-exec/colab-exec/internal/backend"
	"github.com/colab-exec/colab-exec/internal/jupyter"
	"github.com/colab-exec/colab-exec/internal/web"
)

// A loose is the text of a value that Colab spells as a number in some replies, and as a string in others.
type loose string

func (l *loose) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(l)) != nil {
		*l = loose(data)
	}
	return nil
}

func (l loose) number() (float64, bool) {
	n, err := strconv.ParseFloat(string(l), 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, false
	}
	return n, true
}

// seconds reads 3600 or "3600s". Anything else is zero.
func (l loose) seconds() time.Duration {
	d, _ := time.ParseDuration(strings.TrimSuffix(string(l), "s") + "s")
	return max(d, 0)
}

// An assignment is a runtime as Colab describes it.
type assignment struct {
	Endpoint     string
	Accelerator  loose
	MachineShape loose
	Fit          loose // the idle limit
	Proxy        struct {
		URL, Token            string
		TokenExpiresInSeconds loose
	} `json:"runtimeProxyInfo"`
}

func (a assignment) runtime() backend.Runtime {
	r := backend.Runtime{
		Endpoint:  a.Endpoint,
		Hardware:  backend.Hardware{Accelerator: accelerator(a.Accelerator)},
		Layout:    backend.Layout{Kind: backend.Colab},
		IdleLimit: a.Fit.seconds(),
		Address: jupyter.Address{
			URL:    strings.TrimRight(a.Proxy.URL, "/"),
			Header: http.Header{"X-Colab-Runtime-Proxy-Token": {a.Proxy.Token}, agentHeader: {web.Agent}},
		},
	}
	shape, _ := a.MachineShape.number()
	r.Hardware.HighMemory = shape > 0 || strings.Contains(string(a.MachineShape), "HIGH")
	if life := a.Proxy.TokenExpiresInSeconds.seconds(); life > 0 {
		r.Address.Expires = time.Now().Add(life)
	}
	return r
}

// accelerator gives a model our spelling. One that we do not know keeps its name.
func accelerator(model loose) string {
	name := strings.ToUpper(string(model))
	if name == "" || name == "NONE" {
		return backend.CPU
	}
	return name
}
