package colab_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/colab-exec/colab-exec/internal/backend"
	"github.com/colab-exec/colab-exec/internal/backend/colab"
	"github.com/colab-exec/colab-exec/internal/colabtest"
	"github.com/colab-exec/colab-exec/internal/fault"
)

var _ backend.Account = (*colab.Backend)(nil)

func TestSignedInSendsNothing(t *testing.T) {
	g, b := start(t, colabtest.Options{})
	if err := b.SignedIn(); err != nil || g.Count("") != 0 {
		t.Errorf("SignedIn = %v after %d requests", err, g.Count(""))
	}
}

func TestUsage(t *testing.T) {
	g, b := start(t, colabtest.Options{Balance: 12.5, Refuse: map[string]colabtest.Refusal{
		"T4": colabtest.NoCapacity, "V5E1": colabtest.NoCapacity, "*": colabtest.NotEntitled,
	}})
	g.Occupy("T4")
	got, err := b.Usage(t.Context())
	if err != nil || got.Balance == nil || *got.Balance != 12.5 || got.HourlyRate != 1.5 || !slices.Equal(got.Eligible, []string{"T4", "V5E1", "CPU"}) {
		t.Errorf("Usage = %+v, %v", got, err)
	}

	g.Set(func(o *colabtest.Options) { o.Balance = 0 })
	if got, err = b.Usage(t.Context()); err != nil || got.Balance == nil || *got.Balance != 0 {
		t.Errorf("with a zero balance, Usage = %+v, %v", got, err)
	}
	g.Set(func(o *colabtest.Options) { o.NoBalance = true })
	if got, err = b.Usage(t.Context()); err != nil || got.Balance != nil {
		t.Errorf("with no balance, Usage = %+v, %v", got, err)
	}
	g.Fail(colabtest.Fault{Match: "ccu-info", Status: 200, Body: `{"currentBalance": "NaN", "consumptionRateHourly": "2"}`})
	if got, err = b.Usage(t.Context()); err != nil || got.Balance != nil || got.HourlyRate != 2 || got.Eligible != nil {
		t.Errorf("with strings and no lists, Usage = %+v, %v", got, err)
	}
}

func TestPropagate(t *testing.T) {
	const kind = "dfs_ephemeral"
	g, b := start(t, colabtest.Options{NeedConsent: true})
	endpoint := g.Occupy("T4")
	link := g.Origin().JoinPath("consent", endpoint).String()
	wantFault(t, b.Propagate(t.Context(), endpoint, kind), fault.ConsentNeeded, link)
	wantFault(t, b.Propagate(t.Context(), endpoint, "other"), fault.BadArgument, "other")

	resp, err := http.Get(link)
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	g.Fail(colabtest.Fault{Match: "POST /tun/m/credentials", Skip: 1, Status: 200, Body: `{"success": false}`})
	wantFault(t, b.Propagate(t.Context(), endpoint, kind), fault.Forbidden)
	if err := b.Propagate(t.Context(), endpoint, kind); err != nil {
		t.Errorf("after consent: %v", err)
	}
	if _, err := os.Stat(filepath.Join(g.Runtimes()[0].Home, ".credentials", kind)); err != nil {
		t.Errorf("the runtime has no credentials: %v", err)
	}

	g.Reclaim()
	wantFault(t, b.Propagate(t.Context(), endpoint, kind), fault.RuntimeLost)
}
