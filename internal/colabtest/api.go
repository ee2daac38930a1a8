package colabtest

import (
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	runtimeID = regexp.MustCompile(`^[a-z]([a-z0-9-]{0,61}[a-z0-9])?$`)
	uuid4     = regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)
)

// An operation is an allocation through the public API. Its id is that of the request.
type operation struct {
	done    chan struct{}
	outcome object // "error" or "response"; set before done is closed
}

func (g *Google) routeAPI(mux *http.ServeMux) {
	mux.HandleFunc("POST /v1beta/runtimes", g.api(g.serveCreateRuntime))
	mux.HandleFunc("GET /v1/operations/{id}", g.api(g.serveOperation))
	mux.HandleFunc("GET /v1beta/runtimes", g.api(g.serveRuntimes))
	mux.HandleFunc("GET /v1beta/runtimes/{id}", g.api(g.serveRuntime))
	mux.HandleFunc("DELETE /v1beta/runtimes/{id}", g.api(g.serveDeleteRuntime))
	mux.HandleFunc("GET /v1beta/runtimespecs", g.api(g.serveSpecs))
}

// api checks that the sign-in may use the public API.
func (g *Google) api(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch caller := g.caller(r); {
		case caller.scopes == nil:
			writeStatus(w, http.StatusUnauthorized, "")
		case !slices.Contains(caller.scopes, ScopeColab):
			writeStatus(w, http.StatusForbidden, "ACCESS_TOKEN_SCOPE_INSUFFICIENT")
		case g.options().NoAPI, caller.client == gcloudClient && r.Header.Get("X-Goog-User-Project") == "":
			writeStatus(w, http.StatusForbidden, "SERVICE_DISABLED")
		default:
			next(w, r)
		}
	}
}

// status is an error in Google's usual form.
func status(code int, message, reason string) object {
	s := object{"code": code, "message": message}
	if reason != "" {
		s["details"] = []object{{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": reason}}
	}
	return object{"error": s}
}

func writeStatus(w http.ResponseWriter, code int, reason string) {
	writeJSON(w, code, status(code, http.StatusText(code), reason))
}

type runtimeSpec struct {
	Variant     string `json:"variant"`
	Accelerator string `json:"accelerator"`
	Shape       string `json:"shape"`
}

func (o order) spec() runtimeSpec {
	variant := strings.Replace(variants[models[o.accelerator].variant], "DEFAULT", cpu, 1)
	spec := runtimeSpec{"VARIANT_" + variant, wireName(o.accelerator), "SHAPE_STANDARD"}
	if o.highMemory {
		spec.Shape = "SHAPE_HIGHMEM"
	}
	return spec
}

// allHardware returns every accelerator in each of its shapes.
func allHardware() (all []order) {
	for _, name := range slices.Sorted(maps.Keys(models)) {
		if all = append(all, order{accelerator: name}); !models[name].oneShape {
			all = append(all, order{accelerator: name, highMemory: true})
		}
	}
	return all
}

// serveCreateRuntime starts an operation, unless the request is a repeat. A repeat gets the first outcome, even a refusal.
func (g *Google) serveCreateRuntime(w http.ResponseWriter, r *http.Request) {
	var body struct {
		RuntimeSpec runtimeSpec
		Version     string
	}
	err := json.NewDecoder(r.Body).Decode(&body)
	id, request := r.URL.Query().Get("runtimeId"), r.URL.Query().Get("requestId")
	i := slices.IndexFunc(allHardware(), func(o order) bool { return o.spec() == body.RuntimeSpec })
	if err != nil || i < 0 || !runtimeID.MatchString(id) || !uuid4.MatchString(request) {
		g.reject(w, r, http.StatusBadRequest, "want a runtimeId, a requestId and a known runtimeSpec, not %s and %+v", r.URL.RawQuery, body)
		return
	}
	o := allHardware()[i]
	o.account, o.key, o.version = g.caller(r).account, id, body.Version

	g.mu.Lock()
	defer g.mu.Unlock()
	if g.operations[request] == nil {
		op := &operation{done: make(chan struct{})}
		g.operations[request] = op
		g.busy.Go(func() {
			op.outcome = g.createRuntime(o)
			close(op.done)
		})
	}
	writeJSON(w, http.StatusOK, object{"name": "operations/" + request})
}

func (g *Google) createRuntime(o order) (outcome object) {
	opts := g.options()
	if g.byKey(o.account, o.key) != nil {
		return status(6, "The runtime already exists.", "")
	} else if !slices.Contains(versions, o.version) {
		return status(3, "Unknown version.", "")
	}
	refusal, refused := opts.refusal(o.accelerator)
	var a *assignment
	if !refused {
		a, refusal = g.allocate(o)
	}
	if a == nil {
		return refusal.status()
	}
	if opts.BootFirst {
		g.machineOf(a).await(g.closing)
	}
	return object{"response": g.resource(a)}
}

// status words a refusal as the public API does.
func (r Refusal) status() object {
	reason := map[Refusal]string{
		NoCapacity: "NO_RUNTIMES", TooMany: "TOO_MANY_ACTIVE_RUNTIMES", QuotaSpent: "QUOTA_EXCEEDED_USAGE_TIME", Blocked: "DENYLISTED",
	}[r]
	switch {
	case reason != "":
		return status(9, "The runtime was not created.", reason)
	case r == NotEntitled, r == Denied:
		return status(7, "The account is not eligible.", "")
	}
	return status(13, "Internal error.", "")
}

// resource describes a runtime, with a fresh proxy token.
func (g *Google) resource(a *assignment) object {
	token, life := g.issueProxyToken(a)
	return object{
		"name": "runtimes/" + a.key, "runtimeSpec": a.spec(),
		"connectionInfo": object{"url": a.proxy.url().String(), "token": token, "expireTime": time.Now().Add(life).UTC()},
	}
}

func (g *Google) serveOperation(w http.ResponseWriter, r *http.Request) {
	id, wait := strings.CutSuffix(r.PathValue("id"), ":wait")
	g.mu.Lock()
	op := g.operations[id]
	g.mu.Unlock()
	if op == nil {
		writeStatus(w, http.StatusNotFound, "")
		return
	}
	timeout := time.Millisecond
	if wait {
		timeout, _ = time.ParseDuration(r.URL.Query().Get("timeout"))
	}
	reply := object{"name": "operations/" + id}
	select {
	case <-op.done:
		reply["done"] = true
		maps.Copy(reply, op.outcome)
	case <-time.After(timeout):
	case <-r.Context().Done():
	}
	writeJSON(w, http.StatusOK, reply)
}

func (g *Google) serveRuntimes(w http.ResponseWriter, r *http.Request) {
	writeJSON(w, http.StatusOK, g.listing(r, "runtimes", g.resource))
}

func (g *Google) serveRuntime(w http.ResponseWriter, r *http.Request) {
	if a := g.byKey(g.caller(r).account, r.PathValue("id")); a != nil && !g.options().DenyRuntimes {
		writeJSON(w, http.StatusOK, g.resource(a))
	} else {
		writeStatus(w, http.StatusNotFound, "")
	}
}

func (g *Google) serveDeleteRuntime(w http.ResponseWriter, r *http.Request) {
	if a := g.byKey(g.caller(r).account, r.PathValue("id")); a != nil {
		g.end(a, Released)
	} else if r.URL.Query().Get("allowMissing") != "true" {
		writeStatus(w, http.StatusNotFound, "")
		return
	}
	writeJSON(w, http.StatusOK, object{})
}

func (g *Google) serveSpecs(w http.ResponseWriter, _ *http.Request) {
	var specs []object
	for _, o := range allHardware() {
		spec := object{"key": o.spec()}
		if refusal, _ := g.options().refusal(o.accelerator); refusal != NotEntitled {
			spec["eligible"] = true // Google leaves out a field that is false
		}
		specs = append(specs, spec)
	}
	writeJSON(w, http.StatusOK, object{"runtimeSpecs": specs})
}
