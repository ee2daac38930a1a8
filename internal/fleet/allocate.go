package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/colab-exec/colab-exec/internal/backend"
	"github.com/colab-exec/colab-exec/internal/fault"
	"github.com/colab-exec/colab-exec/internal/lease"
	"github.com/colab-exec/colab-exec/internal/supervisor"
)

// searchTime is how long an allocation that never answered is looked for.
const searchTime = 120 * time.Second

// Ready allocates the runtime if nobody has, and waits for its supervisor. It reports whether the
// machine is one that no earlier call has used. The allocation goes on if ctx ends.
func (r *Runtime) Ready(ctx context.Context) (g supervisor.Greeting, fresh bool, err error) {
	l, err := r.Reload()
	if err != nil {
		return g, false, err
	}
	if l.Endpoint == "" {
		select {
		case <-ctx.Done():
			return g, false, ctx.Err()
		case result := <-r.allocation.DoChan("", func() (any, error) { return nil, r.allocate(context.WithoutCancel(ctx)) }):
			if result.Err != nil {
				return g, false, result.Err
			}
		}
	}
	if g, err = r.Supervisor.Greet(ctx); err != nil {
		return g, false, err
	}
	if g.Machine != l.Machine {
		fresh = l.Machine != "" || !l.Attached
		_, _ = r.Update(func(l *lease.Lease) { l.Machine = g.Machine }) // at worst, it is called new again
	}
	return g, fresh, r.applySettings(ctx)
}

func (r *Runtime) allocate(ctx context.Context) error {
	unlock, err := r.Folder.Lock(ctx, "allocate")
	if err != nil {
		return err
	}
	defer unlock()
	l, err := r.Reload()
	if err != nil || l.Endpoint != "" {
		return err
	}
	// The keeper comes first, so that there is no moment at which our death would leak a runtime.
	if err = r.fleet.startKeeper(l); err == nil {
		r.fleet.finishReleases(ctx)
		err = r.fleet.CheckBalance(ctx, l.Limits.MinBalance)
	}
	if err == nil {
		err = r.tryInTurn(ctx, l)
	}
	if err != nil && r.Lease().Unsettled.IsZero() {
		_ = r.Folder.Remove()
	}
	return err
}

func (r *Runtime) tryInTurn(ctx context.Context, l lease.Lease) error {
	var refusals []error
	for _, hw := range l.Wanted {
		if _, err := r.Update(func(l *lease.Lease) { l.Hardware, l.Unsettled = hw, time.Now() }); err != nil {
			return err
		}
		rt, err := r.fleet.Backend.Allocate(ctx, l.ID, hw)
		if err == nil {
			return r.settle(rt)
		}
		unsettled := l.Unsettled
		if errors.Is(err, backend.ErrUnsettled) {
			unsettled = time.Now()
		}
		_, _ = r.Update(func(l *lease.Lease) { l.Unsettled = unsettled })
		if fault.Is(err, fault.TooManyRuntimes) {
			return r.fleet.nameHeld(err)
		}
		if !HardwareRefused(err) {
			return err
		}
		refusals = append(refusals, err)
	}
	last := refusals[len(refusals)-1]
	for _, earlier := range slices.Backward(refusals[:len(refusals)-1]) {
		last = fmt.Errorf("%s; %w", earlier.Error(), last)
	}
	return last
}

// HardwareRefused reports whether an allocation has clearly failed, in a way that other hardware might not.
func HardwareRefused(err error) bool {
	return !errors.Is(err, backend.ErrUnsettled) && fault.Is(err, fault.NoCapacity, fault.NotEntitled, fault.QuotaSpent)
}

// settle records the runtime that the lease has got.
func (r *Runtime) settle(rt backend.Runtime) error {
	r.mu.Lock()
	r.allocated = &rt.Address
	r.mu.Unlock()
	_, err := r.Update(func(l *lease.Lease) {
		l.Endpoint, l.Layout, l.IdleLimit, l.Unsettled = rt.Endpoint, rt.Layout, rt.IdleLimit, time.Time{}
		// An earlier, unanswered request for other hardware may be the one that was carried out.
		if slices.Contains(backend.Accelerators, rt.Hardware.Accelerator) {
			l.Hardware.Accelerator = rt.Hardware.Accelerator
		}
	})
	return err
}

// Search looks once for the runtime of a lease whose allocator has gone or given up, unless somebody
// is allocating. It deletes the lease if there is no runtime and none can still appear.
func (r *Runtime) Search(ctx context.Context) error {
	unlock, err := r.Folder.TryLock("allocate")
	if unlock == nil {
		return err
	}
	defer unlock()
	l, err := r.Reload()
	if err != nil || l.Endpoint != "" {
		return err
	}
	overdue := time.Since(l.Unsettled) > searchTime
	if !l.Unsettled.IsZero() {
		rt, err := r.fleet.Backend.Find(ctx, l.ID, l.Hardware)
		if err == nil {
			return r.settle(rt)
		} else if !fault.Is(err, fault.NoRuntime) {
			return err
		}
	}
	// Only Colab goes on with a request whose sender has died.
	if (overdue || l.Place.Backend != backend.Colab) && !r.Folder.InUse() {
		return r.Folder.Remove()
	}
	return nil
}

// nameHeld adds our names for the runtimes to Colab's refusal of another.
func (f *Fleet) nameHeld(refusal error) error {
	var ours []string
	for _, l := range f.All() {
		if l.Endpoint != "" && l.Name != "" {
			ours = append(ours, l.Endpoint+" is "+l.Name)
		}
	}
	if len(ours) == 0 {
		return refusal
	}
	return fmt.Errorf("%w (%s)", refusal, strings.Join(ours, ", "))
}
