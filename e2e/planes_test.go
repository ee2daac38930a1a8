//go:build unix

package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/colab-exec/colab-exec/internal/colabtest"
)

func TestARunNeedsOnlyOneControlPlane(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		google  colabtest.Options
		setting string
		used    string
		balance float64
	}{
		"no API":            {colabtest.Options{NoAPI: true, Balance: 7}, "auto", "^POST /tun/m/assign$", 7},
		"no tunnel":         {colabtest.Options{NoTunnel: true, Balance: 7}, "auto", "^GET /v1/operations/", 0},
		"the tunnel chosen": {colabtest.Options{Balance: 7}, "tunnel", "^POST /tun/m/assign$", 7},
		"the API chosen":    {colabtest.Options{Balance: 7}, "api", "^GET /v1/operations/", 7},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, test.google, "CONTROL_PLANE="+test.setting)
			equal(t, "stdout", w.cli("run", w.write("one.py", "print(1)")).wantExit(0).stdout, "1\n")
			equal(t, "requests that match "+test.used, w.google.Count(test.used), 1)

			// A process with another setting sees the same one runtime, and can use and release it.
			for _, setting := range []string{"auto", "api", "tunnel"} {
				if setting == "api" && test.google.NoAPI || setting == "tunnel" && test.google.NoTunnel {
					continue
				}
				status := w.cli("status", "--json", "--control-plane", setting).wantExit(0).reply()
				if len(status.Runtimes) != 1 || !status.Runtimes[0].Ours || status.Balance != test.balance || len(status.Eligible) == 0 {
					t.Errorf("with %s: %s", setting, status.text)
				}
			}
			id := w.cli("status", "--json").reply().Runtimes[0].Endpoint
			w.cli("run", "--control-plane", "auto", "--runtime", id, "one.py").wantExit(0)
			w.cli("release", "--control-plane", "auto", id).wantExit(0)
			equal(t, "endings", w.awaitRelease(), []colabtest.Why{colabtest.Released})
			w.awaitNothingLeft()
		})
	}
}

func TestARuntimeHasTheImageThatWasAskedFor(t *testing.T) {
	w := newWorld(t, colabtest.Options{NoJupyter: true})
	contains(t, "stderr", w.cli("run", "--runtime-version", "2026.7", "-c", "1").wantExit(2).stderr, "--runtime-version", "2026.07")
	contains(t, "stderr", w.cli("run", "--control-plane", "rest", "-c", "1").wantExit(2).stderr, "auto, api or tunnel")
	latest := w.serve()
	latest.ask(args{"runtime": "latest"})
	w.awaitHardware("T4")

	w.set("RUNTIME_VERSION=2026.07")
	pinned := w.serve()
	pinned.ask(args{"accelerator": "T4"})
	w.awaitHardware("T4 T4")
	equal(t, "images", w.google.Runtimes()[0].Version+","+w.google.Runtimes()[1].Version, ",2026.07")
	contains(t, "error", pinned.fails("bad_argument", "colab_execute", args{"code": "1", "runtime": "latest"}).Error, "another image")
}

func TestOneShapeHardwareIsAskedForPlainly(t *testing.T) {
	w := newWorld(t, colabtest.Options{NoJupyter: true, Refuse: map[string]colabtest.Refusal{"H100": colabtest.NoCapacity}})
	w.serve().ask(args{"accelerator": "H100,G4", "high_memory": true})
	w.awaitHardware("G4")
}

func TestAnIDThatDoesNotExistAllocatesNothing(t *testing.T) {
	w := newWorld(t, colabtest.Options{NoJupyter: true})
	for _, id := range []string{"gpu-t4-s-kkb-usw4b0-1a2b3c4d5e6f7", "r-0b0e4c7e-3f0a-4c57-9a55-5d0f6e1c2a11"} {
		for _, command := range [][]string{{"run", "-c", "1", "--runtime", id}, {"start", id}, {"attach", id}, {"release", id}} {
			equal(t, command[0], w.cli(append(command, "--json")...).wantExit(125).reply().Code, "no_runtime")
		}
	}
	equal(t, "allocations", w.google.Count(assigning), 0)
}

func TestARuntimeThatArrivesAfterARefusalIsNotLeaked(t *testing.T) {
	w := newWorld(t, colabtest.Options{NoJupyter: true, NoAPI: true})
	late := colabtest.Fault{Match: "^POST /tun/m/assign$", Status: 503, Late: 3 * time.Second}
	w.google.Fail(late)
	equal(t, "code", w.cli("run", "--json", "-c", "1").wantExit(125).reply().Code, "no_capacity")
	w.eventually("the late runtime has come and gone", func() bool { return len(w.google.Ended()) == 1 })
	w.awaitNothingLeft()

	// The next hardware in a list is asked for under the same key, so the late request makes no second runtime.
	w.google.Fail(late)
	w.serve().ask(args{"accelerator": "A100,L4"})
	w.awaitHardware("L4")
	time.Sleep(late.Late)
	w.awaitHardware("L4")
}

func TestARateLimitIsWaitedOut(t *testing.T) {
	w := newWorld(t, colabtest.Options{NoJupyter: true})
	limit := colabtest.Fault{Match: " /v1beta/| /tun/m/", Times: colabtest.Always, Status: 429, Header: http.Header{"Retry-After": {"120"}}}
	w.google.Fail(limit)
	h := w.serve()
	for range 3 {
		contains(t, "hint", h.fails("service_unavailable", "colab_execute", args{"code": "1"}).Hint, "Try again in")
		h.fails("service_unavailable", "colab_status", nil)
	}
	equal(t, "requests to the API", w.google.Count(" /v1beta/"), 1)
	if n := w.google.Count(" /tun/m/"); n > 2 { // the listing and the balance are asked for together
		t.Errorf("%d requests to the tunnel", n)
	}
}

func TestARuntimeThatIsNotListedIsNotReleased(t *testing.T) {
	w := newWorld(t, colabtest.Options{})
	job := strings.TrimSpace(w.cli("run", "--background", w.twoHalves("job")).wantExit(0).stdout)
	w.reached("job")
	w.awaitKeepersLink()
	w.google.Set(func(o *colabtest.Options) { o.DenyRuntimes = true })

	// A new process has no address for the runtime, and waits for one.
	lookups := w.google.Count("^GET /v1beta/runtimes/")
	logs := w.start(nil, "logs", job)
	w.eventually("the runtime has been denied again and again", func() bool { return w.google.Count("^GET /v1beta/runtimes/") > lookups+5 })
	equal(t, "jobs in the status", len(w.cli("status", "--json").wantExit(0).reply().Runtimes), 1)
	logs.kill()

	// The keeper has one, which takes it through a cut.
	sockets := w.google.Count(connecting)
	w.google.Cut(time.Second)
	w.eventually("the keeper is back", func() bool { return w.google.Count(connecting) > sockets })
	w.awaitKeepersLink()

	w.google.Set(func(o *colabtest.Options) { o.DenyRuntimes = false })
	w.openGate("job")
	equal(t, "stdout", w.cli("wait", job).wantExit(0).stdout, "before\nafter\n")
	equal(t, "endings", len(w.google.Ended()), 0)

	// A runtime that has really gone is forgotten, and no release is sent for it.
	w.google.Reclaim()
	w.awaitNothingLeft()
	equal(t, "releases", w.google.Count(releasing), 0)
}

func TestALeaseWaitsForItsAccount(t *testing.T) {
	w := newWorld(t, colabtest.Options{})
	job := strings.TrimSpace(w.cli("run", "--background", w.twoHalves("job")).wantExit(0).stdout)
	w.reached("job")
	first := w.runtime().Endpoint

	w.google.WriteLoginsAs(colabtest.OtherEmail, w.config)
	w.killKeepers() // the next keeper knows the runtime only by its lease
	for _, command := range [][]string{{"logs", job}, {"release", "--force"}, {"run", "--runtime", first, "-c", "1"}} {
		contains(t, command[0], w.cli(command...).wantExit(125).stderr, "signed_out", colabtest.Email, colabtest.OtherEmail)
	}
	contains(t, "hint", w.cli("status", "--json").wantExit(0).reply().Hint, first, colabtest.Email)
	// The other account works meanwhile, on a runtime of its own.
	w.cli("run", "--release", w.write("one.py", "print(1)")).wantExit(0)
	equal(t, "the runtime that is left", w.runtime().Endpoint, first)

	w.google.WriteLogins(w.config)
	w.openGate("job")
	equal(t, "stdout", w.cli("wait", job).wantExit(0).stdout, "before\nafter\n")
	equal(t, "ours", w.cli("status", "--json").reply().Runtimes[0].Ours, true)
	w.cli("release").wantExit(0)
	w.awaitNothingLeft()
}
