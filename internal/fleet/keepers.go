package fleet

import (
	"os"
	"path/filepath"

	"github.com/colab-exec/colab-exec/internal/backend"
	"github.com/colab-exec/colab-exec/internal/detach"
	"github.com/colab-exec/colab-exec/internal/fault"
	"github.com/colab-exec/colab-exec/internal/lease"
	"github.com/colab-exec/colab-exec/internal/settings"
)

// KeeperTask is the lock that a lease's keeper holds, and the command that starts one.
const KeeperTask = "keeper"

// ReviveKeepers starts a keeper for each lease that lacks one, as after a reboot, on every backend
// that this process's settings can reach.
func (f *Fleet) ReviveKeepers() {
	all, _ := f.Leases.All()
	for _, l := range all {
		if l.Place == f.place(l.Place.Backend) {
			_ = f.startKeeper(l) // doctor reports one that will not start
		}
	}
}

// Kept reports whether a lease has a live keeper.
func (f *Fleet) Kept(l lease.Lease) bool {
	unlock, err := f.Leases.Folder(l.ID).TryLock(KeeperTask)
	if unlock != nil {
		unlock()
	}
	return unlock == nil && err == nil
}

// startKeeper runs this binary, detached, as a lease's keeper. A second one for the same lease exits.
func (f *Fleet) startKeeper(l lease.Lease) error {
	if f.Kept(l) {
		return nil
	}
	s := f.settings
	values := map[string]string{"BACKEND": string(l.Place.Backend), "CONFIG_DIR": s.ConfigDir}
	if l.Place.Backend == backend.Jupyter {
		values["JUPYTER_URL"], values["JUPYTER_TOKEN"] = s.JupyterURL, s.JupyterToken
	}
	if s.TestOrigin != nil {
		values["TEST_ORIGIN"] = s.TestOrigin.String()
	}
	env := os.Environ()
	for _, d := range settings.Definitions { // it takes its limits from the lease
		env = append(env, settings.Prefix+d.Name+"="+values[d.Name])
	}
	program, err := os.Executable()
	if err == nil {
		_, err = detach.Start(program, []string{KeeperTask, l.ID}, env, filepath.Dir(s.ConfigDir))
	}
	if err != nil {
		return fault.New(fault.SetupFailed, "cannot start the keeper, without which a runtime could be leaked: %w", err)
	}
	return nil
}
