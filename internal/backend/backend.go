// Package backend defines where runtimes come from. A backend only allocates, lists, keeps alive
// and releases; everything that happens on a runtime goes through its Jupyter server.
package backend

import (
	"context"
	"errors"
	"time"

	"github.com/colab-exec/colab-exec/internal/jupyter"
)

// A Backend provides runtimes. Its methods are safe for concurrent use, also by several processes,
// and each retries passing failures for a few seconds.
type Backend interface {
	// Allocate returns the runtime that has this key, a UUID, and makes it if there is none.
	// So it is safe to repeat. The runtime's Jupyter server may still be starting.
	// After an error there is no such runtime, unless the error wraps [ErrUnsettled].
	Allocate(ctx context.Context, key string, hw Hardware) (Runtime, error)

	// Find is Allocate without the making. If there is no such runtime, its error has the code
	// no_runtime.
	Find(ctx context.Context, key string, hw Hardware) (Runtime, error)

	// List returns every runtime, ours or not, each with fresh credentials.
	List(ctx context.Context) ([]Runtime, error)

	// KeepAlive tells the provider that the runtime is still wanted. It may take ten seconds.
	KeepAlive(ctx context.Context, endpoint string) error

	// Release ends a runtime, and succeeds only when a listing lacks it. One that has already
	// gone is no error, and what it left behind is cleared away.
	Release(ctx context.Context, endpoint string) error
}

// ErrUnsettled marks an allocation that got no clear answer: a runtime may yet appear.
var ErrUnsettled = errors.New("the allocation may still be carried out")

// An Account is a backend that has a user who signs in and pays: Colab.
type Account interface {
	// SignedIn checks, without the network, that there is a sign-in to try.
	SignedIn() error

	// Usage returns the balance and what the plan includes.
	Usage(ctx context.Context) (Usage, error)

	// Propagate gives a runtime the user's credentials, of the kind that its kernel asked for.
	// If Google wants consent first, the error has the code consent_needed and holds the link.
	Propagate(ctx context.Context, endpoint, authType string) error
}

// Usage is the state of an account, in compute units.
type Usage struct {
	Balance    *float64 // nil if Colab did not say
	HourlyRate float64
	Eligible   []string // accelerators
}

// A Runtime is a machine with a Jupyter server.
type Runtime struct {
	Endpoint string // its id
	Hardware Hardware
	Address  jupyter.Address
	Layout   Layout
	// IdleLimit is how long the provider keeps it without a KeepAlive; zero if unknown.
	IdleLimit time.Duration
}

// A Layout says where things are on a runtime.
//
// Code runs in <Base>/content under the Jupyter server's root. That is /content on Colab,
// and elsewhere a folder of ours that stands for it.
type Layout struct {
	Base string `json:"base"` // a contents API path; empty on Colab
	Kind Kind   `json:"kind"`
}

// A Kind names a backend. The supervisor learns from it how a runtime releases itself.
type Kind string

// The backends.
const (
	Colab   Kind = "colab"
	Local   Kind = "local"
	Jupyter Kind = "jupyter"
)
