//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

const jupyterToken = "open-sesame"

// useJupyter starts a stock Jupyter server, makes it the backend, and returns its address and its root.
func (w *world) useJupyter() (address, root string) {
	t := w.t
	root, home := t.TempDir(), t.TempDir()
	ctx, stop := context.WithCancel(context.Background())
	server := exec.CommandContext(ctx, python, "-m", "jupyter_server", "--allow-root", "--ip=127.0.0.1", "--port=0", "--IdentityProvider.token="+jupyterToken)
	server.Dir, server.Env = root, []string{"HOME=" + home, "JUPYTER_RUNTIME_DIR=" + home, "PATH=" + filepath.Dir(python) + ":/usr/bin:/bin"}
	server.Cancel, server.WaitDelay = func() error { return server.Process.Signal(syscall.SIGTERM) }, patience
	check(t, server.Start())
	t.Cleanup(func() {
		w.tidy()
		stop()
		_ = server.Wait()
	})
	var info struct{ URL string }
	w.eventually("Jupyter starts", func() bool {
		data, _ := os.ReadFile(filepath.Join(home, fmt.Sprintf("jpserver-%d.json", server.Process.Pid)))
		return json.Unmarshal(data, &info) == nil
	})
	w.set("BACKEND=jupyter", "JUPYTER_URL="+info.URL, "JUPYTER_TOKEN="+jupyterToken)
	return strings.TrimSuffix(info.URL, "/"), root
}
