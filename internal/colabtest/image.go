package colabtest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// oldPackages returns the folders that hold Colab's IPython 7 and ipywidgets 7.7.1, which a machine's
// kernels find ahead of the packages of [Python]. No installer will put these two beside Python 3.13
// and today's Jupyter, but they are pure Python, and so are unpacked apart, without their dependencies.
// With COLABTEST_PYTHON there are none: that interpreter is tested as it is.
var oldPackages = sync.OnceValues(func() (folders []string, err error) {
	python, err := Python()
	if err != nil || os.Getenv(pythonVariable) != "" {
		return nil, err
	}
	prefix := filepath.Dir(filepath.Dir(python))
	dir := filepath.Join(filepath.Dir(prefix), "ipython7")
	if _, err := os.Stat(dir); err != nil {
		if err := unpackOldPackages(python, dir); err != nil {
			return nil, err
		}
	}
	// conda puts a package that was built for one Python under that Python's name.
	folders, err = filepath.Glob(filepath.Join(dir, "lib", "python*", "site-packages"))
	return append(folders, dir), err
})

// unpackOldPackages fills dir from the index that python came from. Processes may race to do it.
func unpackOldPackages(python, dir string) error {
	work, err := os.MkdirTemp(filepath.Dir(dir), "ipython7-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	target := filepath.Join(work, "packages")
	install := exec.Command(python, "-m", "pip", "install", "--no-deps", "--target", target, "ipython==7.34.0", "ipywidgets==7.7.1")
	if _, err := os.Stat(filepath.Join(python, "..", "..", "conda-meta")); err == nil {
		// conda-forge stops at 7.33, and has no build of that for every platform.
		install = exec.Command("micromamba", "create", "--yes", "--prefix", target, "--no-deps", "--platform", "linux-64",
			"--override-channels", "--channel", "conda-forge", "ipython==7.33.0", "ipywidgets==7.7.1")
	}
	if output, err := install.CombinedOutput(); err != nil {
		return fmt.Errorf("install IPython 7: %w\n%s", err, output)
	}
	if err := os.Rename(target, dir); !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil
}

// furnish makes the venv of a machine's kernels like Colab's image, in its packages and its settings.
func (m *machine) furnish() error {
	folders, err := oldPackages()
	if err != nil {
		return err
	}
	sites, _ := filepath.Glob(m.path("venv/lib/python*/site-packages"))
	if len(sites) != 1 {
		return fmt.Errorf("the venv has %d folders for packages", len(sites))
	}
	// Python reads .pth files in the order of their names, so this one comes before the base environment's.
	if err := os.WriteFile(filepath.Join(sites[0], "0-colab.pth"), []byte(strings.Join(folders, "\n")), 0o600); err != nil {
		return err
	}
	return saveJSON(m.path("venv/etc/ipython/ipython_config.json"), object{
		"IPKernelApp": object{"capture_fd_output": false},
		"InteractiveShellApp": object{
			"matplotlib": "inline", // so numpy, matplotlib and PIL are loaded before the first cell
			"exec_lines": []string{"__import__('logging').basicConfig()"},
		},
	})
}
