package colab

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/colab-exec/colab-exec/internal/backend"
	"github.com/colab-exec/colab-exec/internal/fault"
	"github.com/colab-exec/colab-exec/internal/retry"
)

const (
	// It is not known that a listing shows a new runtime at once, so for this long one that we
	// allocated has to be missing from two.
	youth       = time.Minute
	relistPause = 500 * time.Millisecond

	keepAlivePatience = 10 * time.Second // as in Google's CLI
	tunnelHeader      = "X-Colab-Tunnel"
)

// List implements [backend.Backend]. It includes the runtimes of notebooks in a browser.
func (b *Backend) List(ctx context.Context) ([]backend.Runtime, error) {
	return retry.Get(ctx, retry.Brief, func() ([]backend.Runtime, error) { return b.list(ctx) })
}

func (b *Backend) list(ctx context.Context) ([]backend.Runtime, error) {
	all, err := b.listOnce(ctx)
	if err != nil || len(b.missingYoung(all)) == 0 {
		return all, err
	}
	if err := retry.Sleep(ctx, relistPause); err != nil {
		return nil, err
	}
	missedOnce := b.missingYoung(all)
	if all, err = b.listOnce(ctx); err != nil {
		return nil, err
	}
	for _, endpoint := range missedOnce {
		if !contains(all, endpoint) {
			b.young.Delete(endpoint)
		}
	}
	return all, nil
}

func (b *Backend) listOnce(ctx context.Context) ([]backend.Runtime, error) {
	var listing struct{ Assignments []assignment }
	if _, err := b.get(ctx, call{what: "list the runtimes", path: "assignments"}, &listing); err != nil {
		return nil, err
	}
	all := make([]backend.Runtime, len(listing.Assignments))
	for i, a := range listing.Assignments {
		all[i] = a.runtime()
	}
	return all, nil
}

// missingYoung returns the young runtimes that a listing lacks, and forgets those that have aged.
func (b *Backend) missingYoung(listed []backend.Runtime) (missing []string) {
	for endpoint, born := range b.young.Range {
		if time.Since(born.(time.Time)) > youth {
			b.young.Delete(endpoint)
		} else if !contains(listed, endpoint.(string)) {
			missing = append(missing, endpoint.(string))
		}
	}
	return missing
}

func contains(all []backend.Runtime, endpoint string) bool {
	return slices.ContainsFunc(all, func(r backend.Runtime) bool { return r.Endpoint == endpoint })
}

var errUnanswered = errors.New("no answer in time")

// KeepAlive implements [backend.Backend]. If the runtime has gone, the error has the code runtime_lost.
func (b *Backend) KeepAlive(ctx context.Context, endpoint string) error {
	c := call{what: "keep " + endpoint + " alive", path: url.PathEscape(endpoint) + "/keep-alive/", header: http.Header{tunnelHeader: {"Google"}}}
	// This is a deadline, since running out of patience would drop the client's idle connections.
	ctx, cancel := context.WithTimeoutCause(ctx, keepAlivePatience, errUnanswered)
	defer cancel()
	return retry.Brief.Do(ctx, func() error {
		ctx, sent := noteSending(ctx, tunnelHeader)
		reply, err := b.send(ctx, http.MethodGet, c)
		switch {
		case reply.Status == http.StatusNotFound:
			return lost(endpoint)
		case sent.Load() && errors.Is(err, errUnanswered):
			return nil // the front end records the ping, then waits on a machine that often never answers
		}
		return err
	})
}

// Release implements [backend.Backend]. If Colab can be reached but does not confirm the release,
// the error has the code release_failed.
func (b *Backend) Release(ctx context.Context, endpoint string) error {
	c := call{what: "unassign", path: "unassign/" + url.PathEscape(endpoint)}
	err := retry.Brief.Do(ctx, func() error {
		reply, refused := b.change(ctx, c)
		if refused == nil || reply.Status == http.StatusNotFound {
			b.young.Delete(endpoint)
		}
		all, err := b.list(ctx)
		switch {
		case err != nil || !contains(all, endpoint):
			return err
		case refused != nil:
			return fault.New(fault.Unavailable, "Colab still lists it (%w)", refused)
		}
		return fault.New(fault.Unavailable, "Colab still lists it")
	})
	if fault.Is(err, fault.Unavailable) {
		return fault.New(fault.ReleaseFailed, "release %s: %w", endpoint, err)
	}
	return err
}
