//go:build unix

package e2e

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A process is the binary, leading a process group of its own.
type process struct {
	*exec.Cmd
	stdout, stderr buffer
	exited         chan struct{}
}

// start runs the binary without waiting. prepare, unless nil, may change the command first.
func (w *world) start(prepare func(*exec.Cmd), args ...string) *process {
	w.t.Helper()
	p := &process{Cmd: exec.Command(binary, args...), exited: make(chan struct{})}
	p.Dir, p.Env, p.Stdout, p.Stderr = w.dir, slices.Clone(w.env), &p.stdout, &p.stderr
	p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if prepare != nil {
		prepare(p.Cmd)
	}
	check(w.t, p.Start())
	go func() {
		_ = p.Wait()
		close(p.exited)
	}()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.children = append(w.children, p)
	return p
}

// kill sends SIGKILL to the whole group, as some hosts do.
func (p *process) kill() {
	select {
	case <-p.exited:
	default:
		_ = syscall.Kill(-p.Process.Pid, syscall.SIGKILL)
		<-p.exited
	}
}

// An outcome is how a command ended.
type outcome struct {
	t              *testing.T
	stdout, stderr string
	exit           int
}

func (w *world) await(p *process) outcome {
	w.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(2 * patience):
		w.t.Fatalf("%q does not end\nstdout: %s\nstderr: %s", p.Args, &p.stdout, &p.stderr)
	}
	return outcome{w.t, p.stdout.String(), p.stderr.String(), p.ProcessState.ExitCode()}
}

// cli runs a command to its end.
func (w *world) cli(args ...string) outcome {
	w.t.Helper()
	return w.await(w.start(nil, args...))
}

func (o outcome) wantExit(code int) outcome {
	o.t.Helper()
	if o.exit != code {
		o.t.Fatalf("exit code %d, want %d\nstdout: %s\nstderr: %s", o.exit, code, o.stdout, o.stderr)
	}
	return o
}

// reply parses the output of --json.
func (o outcome) reply() (r reply) {
	o.t.Helper()
	r.t, r.text = o.t, o.stdout
	if err := json.Unmarshal([]byte(o.stdout), &r); err != nil {
		o.t.Fatalf("%v\nstdout: %s\nstderr: %s", err, o.stdout, o.stderr)
	}
	return r
}

// A buffer can be read while a process writes to it.
type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}
