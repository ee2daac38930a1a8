// Package colabtest is a fake Google for tests and benchmarks: OAuth, Colab's two control planes, its
// runtime proxies and Drive, all on loopback, with faults on request. Each runtime is a temporary
// folder with a real Jupyter server.
//
// It models what is known of Google, and where that is unknown it mostly takes the less convenient
// reading. It is no sandbox: code on a runtime runs as the user. It works on Linux and macOS.
package colabtest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Google is all of Google that we use. It is safe for concurrent use.
type Google struct {
	dir     string
	origin  *port
	closing context.Context // ends when Close begins
	stop    context.CancelFunc
	busy    sync.WaitGroup // everything that Close waits for
	meter   meter

	allocating sync.Mutex // makes allocations take turns; taken before mu

	mu         sync.Mutex // guards all below, and the mutable fields of what they point to
	opts       Options
	violations []string
	requests   map[string]int
	faults     []*armedFault
	ports      []*port
	outage     outage
	secrets    []string
	oauth      oauthState
	runtimes   []*assignment
	operations map[string]*operation
	doomed     []string // texts whose next kernel message is dropped
	spares     []*machine
	ended      []Ending
	drive      driveState
}

// New starts a fake Google. The first call on a machine may take minutes: see [Python].
func New(opts Options) (*Google, error) {
	if !opts.NoJupyter {
		if _, err := oldPackages(); err != nil {
			return nil, err
		}
	}
	dir, err := os.MkdirTemp("", "colabtest")
	if err != nil {
		return nil, err
	}
	// A kernel reports its folder without links, and macOS has one in every temporary path.
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	g := &Google{dir: dir, opts: opts, requests: map[string]int{}, operations: map[string]*operation{}, oauth: newOAuthState(), drive: newDriveState()}
	g.closing, g.stop = context.WithCancel(context.Background())

	mux := http.NewServeMux()
	g.routeOAuth(mux)
	g.routeTunnel(mux)
	g.routeAPI(mux)
	g.routeDrive(mux)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		g.reject(w, r, http.StatusNotFound, "Google has no such call")
	})
	if g.origin, err = g.listen(public, mux); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

// Start is [New] for a test, which fails if it ends with any [Google.Violations].
func Start(t testing.TB, opts Options) *Google {
	t.Helper()
	g, err := New(opts)
	if err != nil {
		t.Fatalf("start the fake Google: %v", err)
	}
	t.Cleanup(func() {
		g.Close()
		for _, violation := range g.Violations() {
			t.Errorf("fake Google: %s", violation)
		}
	})
	return g
}

// Close ends every process, connection and goroutine, and removes every file. It may be repeated.
func (g *Google) Close() {
	g.mu.Lock()
	g.stop()
	g.mu.Unlock()
	g.busy.Wait()
	g.check(os.RemoveAll(g.dir))
}

// Origin returns the value for COLAB_EXEC_TEST_ORIGIN.
func (g *Google) Origin() *url.URL { return g.origin.url() }

// Violations lists each request that Google's own clients would never send, and each failure of
// the fake itself, such as a file that it could not write.
func (g *Google) Violations() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.violations)
}

// Secrets returns every access, refresh and proxy token issued so far, for tests that seek leaks.
func (g *Google) Secrets() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.secrets)
}

const secretPrefix = "fake-token-"

// mint returns a new token. The caller holds g.mu.
func (g *Google) mint(kind string) string {
	token := secretPrefix + kind + "-" + rand.Text()
	g.secrets = append(g.secrets, token)
	return token
}

func newID() string { return strings.ToLower(rand.Text()[:13]) }

var errClosed = errors.New("the fake Google is closed")

// enter makes Close wait for a call of g.busy.Done, unless it is too late for that.
func (g *Google) enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closing.Err() != nil {
		return false
	}
	g.busy.Add(1)
	return true
}

func (g *Google) record(violation string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.violations = append(g.violations, violation)
}

// check records a failure of the fake itself, and reports whether there was none.
func (g *Google) check(err error) bool {
	if err != nil && !errors.Is(err, errClosed) {
		g.record("failed: " + err.Error())
	}
	return err == nil
}

func (g *Google) violate(r *http.Request, format string, args ...any) {
	g.record(describe(r) + ": " + fmt.Sprintf(format, args...))
}

// reject records a violation and answers with it.
func (g *Google) reject(w http.ResponseWriter, r *http.Request, status int, format string, args ...any) {
	g.violate(r, format, args...)
	http.Error(w, fmt.Sprintf(format, args...), status)
}

func describe(r *http.Request) string { return r.Method + " " + r.URL.Path }

type object = map[string]any

func writeJSON(w http.ResponseWriter, status int, body any) { writePrefixed(w, status, "", body) }

// writeGuarded answers as Colab does, with its prefix against script inclusion.
func writeGuarded(w http.ResponseWriter, status int, body any) {
	writePrefixed(w, status, ")]}'\n", body)
}

func writePrefixed(w http.ResponseWriter, status int, prefix string, body any) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_, _ = w.Write([]byte(prefix))
	_ = json.NewEncoder(w).Encode(body)
}

// writePage answers as Google's front ends do when they refuse: in HTML.
func writePage(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<!DOCTYPE html><html><style>p{margin:0}</style><p>%s</p></html>", http.StatusText(status))
}

// saveJSON writes a private file, and any folders that it needs.
func saveJSON(path string, body any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600))
}
