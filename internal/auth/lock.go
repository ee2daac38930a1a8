package auth

import (
	"context"
	"os"
	"runtime"
	"time"

	"github.com/gofrs/flock"
)

const (
	// lockPatience outlasts a refresh that gets no answer.
	lockPatience = 20 * time.Second
	lockPoll     = 10 * time.Millisecond
)

// lock keeps our other processes from changing a token file until unlock, which leaves no lock
// file behind. Where there is no lock to be had (a read-only folder, a suspended holder) it goes
// ahead without: a rare race does less harm than a runtime that cannot be released.
func lock(tokenFile string) (unlock func()) {
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	for {
		file := flock.New(tokenFile + ".lock")
		if locked, _ := file.TryLockContext(ctx, lockPoll); !locked {
			return func() {}
		}
		// The last holder may have removed the file between our opening and our locking it.
		held, _ := file.Stat()
		if named, err := os.Stat(file.Path()); err == nil && os.SameFile(held, named) {
			return func() { release(file) }
		}
		_ = file.Unlock()
	}
}

func release(file *flock.Flock) {
	if runtime.GOOS == "windows" {
		// An open file cannot be removed there, so this spares one that has a new holder.
		_ = file.Unlock()
		_ = os.Remove(file.Path())
		return
	}
	_ = os.Remove(file.Path())
	_ = file.Unlock()
}
