// Package colab gets runtimes from Google Colab's control plane.
//
// Google does not document that interface. The calls are those of its own open-source clients,
// googlecolab/colab-vscode and googlecolab/google-colab-cli, and replies are decoded leniently.
package colab

import (
	"context"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync"
	"sync/atomic"

	"github.com/colab-exec/colab-exec/internal/fault"
	"github.com/colab-exec/colab-exec/internal/web"
)

const (
	site         = "https://colab.research.google.com"
	agentHeader  = "X-Colab-Client-Agent"
	changeHeader = "X-Goog-Colab-Token"
)

// Tokens is the user's sign-in.
type Tokens interface {
	// Check reports, without the network, whether there is one.
	Check() error
	// Do sends a request with the access token, which it renews once after a 401.
	Do(req *http.Request) (*http.Response, error)
}

// A Backend is one account's Colab: a backend.Backend and a backend.Account.
type Backend struct {
	web    *web.Client
	tokens Tokens
	young  sync.Map // endpoint to time.Time: when this process allocated it
}

// New returns the backend. It sends nothing.
func New(w *web.Client, tokens Tokens) *Backend { return &Backend{web: w, tokens: tokens} }

// A call is a request to the control plane. None has a body.
type call struct {
	what   string // for errors, such as "list the runtimes"
	path   string // escaped, under /tun/m/
	query  url.Values
	header http.Header
}

// send tries a call once. Any reply but a success is an error, and is returned too.
func (b *Backend) send(ctx context.Context, method string, c call) (web.Reply, error) {
	query := url.Values{"authuser": {"0"}}
	maps.Copy(query, c.query)
	req, err := http.NewRequestWithContext(ctx, method, b.web.Google(site+"/tun/m/"+c.path+"?"+query.Encode()), nil)
	if err != nil {
		return web.Reply{}, err
	}
	req.Header = http.Header{"Accept": {"application/json"}, agentHeader: {web.Agent}}
	maps.Copy(req.Header, c.header)
	resp, err := b.tokens.Do(req) //nolint:bodyclose // web.Read closes it
	if err != nil {
		return web.Reply{}, err
	}
	reply, err := web.Read(resp)
	if err != nil {
		return web.Reply{}, err
	}
	return reply, refusal(reply, c.what)
}

// get sends a call once, and decodes its reply into out.
func (b *Backend) get(ctx context.Context, c call, out any) (web.Reply, error) {
	reply, err := b.send(ctx, http.MethodGet, c)
	if err == nil {
		err = reply.Decode(out)
	}
	return reply, err
}

// post sends the second of the two calls that a change takes, with the token that the first gave.
func (b *Backend) post(ctx context.Context, c call, token string) (web.Reply, error) {
	c.header = http.Header{changeHeader: {token}}
	return b.send(ctx, http.MethodPost, c)
}

// change sends both calls once.
func (b *Backend) change(ctx context.Context, c call) (web.Reply, error) {
	var offer struct{ Token string }
	reply, err := b.get(ctx, c, &offer)
	if err != nil {
		return reply, err
	}
	if offer.Token == "" {
		return reply, reply.Failure(c.what)
	}
	return b.post(ctx, c, offer.Token)
}

// noteSending returns a flag that is set once a request with this header starts to leave.
// A request that fails before that, in a token's refresh or in connecting, has had no effect.
func noteSending(ctx context.Context, header string) (context.Context, *atomic.Bool) {
	var sent atomic.Bool
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaderField: func(name string, _ []string) {
		if name == header {
			sent.Store(true)
		}
	}}), &sent
}

func lost(endpoint string) error {
	return fault.New(fault.RuntimeLost, "Colab no longer has the runtime %s", endpoint)
}
