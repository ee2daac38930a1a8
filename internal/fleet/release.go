package fleet

import (
	"context"
	"slices"
	"time"

	"github.com/colab-exec/colab-exec/internal/backend"
	"github.com/colab-exec/colab-exec/internal/fault"
	"github.com/colab-exec/colab-exec/internal/lease"
)

const detachPatience = 10 * time.Second

// ReleaseIfDue releases the runtime if its supervisor agrees that it is due and nobody here is
// about to use it. It reports whether it tried.
func (r *Runtime) ReleaseIfDue(ctx context.Context) (due bool, err error) {
	if r.Folder.InUse() {
		return false, nil
	}
	standing, err := r.Supervisor.Retire(ctx, r.Lease().ID, false)
	if err != nil || !standing.Retired {
		return false, err
	}
	return true, r.Release(ctx)
}

// MarkReleasing keeps the runtime from being chosen, and has its keeper release it.
func (r *Runtime) MarkReleasing() error {
	_, err := r.Update(func(l *lease.Lease) { l.Releasing = true })
	return err
}

// Abandon deletes the lease if nothing has been allocated under it, and nobody else is about to.
func (r *Runtime) Abandon() {
	if l, err := r.Reload(); err == nil && l.Endpoint == "" && l.Unsettled.IsZero() {
		_ = r.Search(context.Background()) // it has no need of the network
	}
}

// Release ends the runtime, whatever runs on it, or lets go of one that was only attached.
// If it fails, the lease stays marked, and the keeper goes on trying.
func (r *Runtime) Release(ctx context.Context) error {
	err := r.MarkReleasing()
	l := r.Lease()
	if fault.Is(err, fault.NoRuntime) {
		return nil
	} else if l.Endpoint == "" {
		return err // the keeper releases whatever the allocation brings
	}
	// A full disk here must not keep a runtime billing, so a failure to mark the lease is no obstacle.
	if unlock, err := r.Folder.Lock(ctx, "release"); err == nil {
		defer unlock()
	}
	if _, err := r.Reload(); fault.Is(err, fault.NoRuntime) {
		return nil
	}
	if l.Attached {
		r.detach(ctx, l)
	} else if err := r.fleet.Backend.Release(ctx, l.Endpoint); err != nil {
		return err
	}
	return r.Folder.Remove()
}

// detach takes our supervisor and its kernels off somebody else's runtime, if it can be reached.
func (r *Runtime) detach(ctx context.Context, l lease.Lease) {
	ctx, cancel := context.WithTimeout(ctx, detachPatience)
	defer cancel()
	if ours, _ := r.Supervisor.Leave(ctx, l.ID); !ours {
		return
	}
	sessions, _ := r.jupyter.Sessions(ctx)
	for _, session := range sessions {
		if session.Path == sessionPath(l) {
			_ = r.jupyter.EndSession(ctx, session.ID)
		}
	}
}

// finishReleases frees the account's places that runtimes on their way out still take.
func (f *Fleet) finishReleases(ctx context.Context) {
	for _, l := range f.All() {
		if l.Releasing && l.Endpoint != "" {
			_ = f.Open(l).Release(ctx)
		}
	}
}

// Listed returns the backend's runtime with this endpoint, ours or not.
func (f *Fleet) Listed(ctx context.Context, endpoint string) (backend.Runtime, error) {
	listed, err := f.Backend.List(ctx)
	if err != nil {
		return backend.Runtime{}, err
	}
	i := slices.IndexFunc(listed, func(rt backend.Runtime) bool { return rt.Endpoint == endpoint })
	if i < 0 {
		return backend.Runtime{}, fault.New(fault.NoRuntime, "there is no runtime called %q", endpoint)
	}
	return listed[i], nil
}

// Attach takes a runtime that we did not allocate into use, as the one at hand.
func (f *Fleet) Attach(ctx context.Context, endpoint string) (*Runtime, error) {
	rt, err := f.Listed(ctx, endpoint)
	if err != nil {
		return nil, err
	}
	unlock, err := f.Leases.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	l, found, err := f.match(Want{Name: endpoint})
	if !found && err == nil {
		l, err = f.Leases.Create(f.newLease(lease.Lease{
			Hardware: rt.Hardware, Endpoint: rt.Endpoint, Layout: rt.Layout, IdleLimit: rt.IdleLimit, Attached: true,
		}))
	}
	if err != nil {
		return nil, err
	}
	f.remember(l.ID)
	return f.Open(l), f.startKeeper(l)
}
