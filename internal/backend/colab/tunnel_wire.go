package colab

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/colab-exec/colab-exec/internal/backend"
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

// An assignment is a runtime as the tunnel describes it.
type assignment struct {
	Endpoint     string
	Accelerator  loose
	MachineShape loose
	Proxy        struct {
		URL, Token            string
		TokenExpiresInSeconds loose
	} `json:"runtimeProxyInfo"`
}

func (a assignment) runtime() backend.Runtime {
	shape, _ := a.MachineShape.number()
	hw := backend.Hardware{
		Accelerator: accelerator(string(a.Accelerator)),
		HighMemory:  shape > 0 || strings.Contains(string(a.MachineShape), "HIGH"),
	}
	var expires time.Time
	if life := a.Proxy.TokenExpiresInSeconds.seconds(); life > 0 {
		expires = time.Now().Add(life)
	}
	return newRuntime(backend.Ref{Endpoint: a.Endpoint, Hardware: hw}, a.Proxy.URL, a.Proxy.Token, expires)
}
