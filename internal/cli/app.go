package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"github.com/colab-exec/colab-exec/internal/auth"
	"github.com/colab-exec/colab-exec/internal/backend"
	"github.com/colab-exec/colab-exec/internal/backend/colab"
	"github.com/colab-exec/colab-exec/internal/backend/local"
	"github.com/colab-exec/colab-exec/internal/backend/server"
	"github.com/colab-exec/colab-exec/internal/courier"
	"github.com/colab-exec/colab-exec/internal/drive"
	"github.com/colab-exec/colab-exec/internal/fault"
	"github.com/colab-exec/colab-exec/internal/fleet"
	"github.com/colab-exec/colab-exec/internal/reply"
	"github.com/colab-exec/colab-exec/internal/runner"
	"github.com/colab-exec/colab-exec/internal/settings"
	"github.com/colab-exec/colab-exec/internal/web"
)

// An app is one run of the binary: its streams, its global flags, and the parts wired from its settings.
type app struct {
	in      io.Reader
	out     io.Writer
	console *console

	json, verbose bool
	began         bool // the command line has been accepted

	flagged  map[string]string // the settings that were given as flags
	settings *settings.Settings
	web      *web.Client
	log      *slog.Logger
	logins   *auth.Store
	courier  *courier.Courier
	runner   *runner.Runner
}

// do wires the app, and then runs a command.
func (a *app) do(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		a.began = true
		a.flagged = map[string]string{}
		for _, d := range settings.Definitions {
			if flag := cmd.Flags().Lookup(d.Flag()); flag.Changed {
				a.flagged[d.Name] = flag.Value.String()
			}
		}
		if a.settings, err = settings.Load(a.flagged); err != nil {
			return err
		}
		a.wire()
		if cmd.Name() != fleet.KeeperTask {
			a.runner.Fleet.ReviveKeepers()
		}
		ctx := cmd.Context()
		if a.console.terminal {
			ctx = runner.WithProgress(ctx, progressEvery, a.console.progress)
		}
		return run(ctx, args)
	}
}

// wire touches neither the disk nor the network.
func (a *app) wire() {
	s, level := a.settings, slog.LevelWarn
	if a.verbose {
		level = slog.LevelDebug
	}
	a.log = slog.New(slog.NewTextHandler(a.console, &slog.HandlerOptions{Level: level}))
	a.web = web.New(s.TestOrigin, a.log)
	a.logins = auth.NewStore(s.ConfigDir, a.web)
	var b backend.Backend
	switch s.Backend {
	case backend.Colab:
		b = colab.New(a.web, a.logins.Colab())
	case backend.Local:
		b = local.New(a.web, a.console)
	case backend.Jupyter:
		b = server.New(a.web, s.JupyterURL, s.JupyterToken)
	}
	f, driveTokens := fleet.New(s, a.web, b), a.logins.Drive()
	a.courier = &courier.Courier{Account: f.Account, Drive: drive.New(a.web, driveTokens)}
	a.runner = runner.New(s, f, a.courier, driveTokens)
}

func (a *app) close() {
	if a.runner != nil {
		a.runner.Close()
	}
}

// print writes a tool's reply.
func (a *app) print(answer any) {
	a.console.clear()
	fmt.Fprintf(a.out, "%s\n", reply.JSON(answer))
}

// show prints a reply, or else lets words describe it.
func (a *app) show(answer any, words func()) {
	if a.json {
		a.print(answer)
		return
	}
	a.console.clear()
	words()
}

func (a *app) complain(err error) {
	f := fault.From(err)
	a.console.say("%v (%s)\n  %s", f, f.Code, inShellWords(f.Hint))
}

// inShellWords respells a hint, which names tools and their arguments, for somebody with commands and flags.
var inShellWords = strings.NewReplacer(
	"colab_status", "`colab-exec status`", "colab_jobs", "`colab-exec jobs`", "colab_upload", "`colab-exec upload`",
	"poll the job with output_dir", "run `colab-exec wait JOB --output-dir DIR`", "poll it", "run `colab-exec wait`",
	"output_dir", "--output-dir", "project_dir", "--project-dir", "drive_save", "--drive-save", "high_memory", "--high-memory",
	"`packages`", "--packages", "`runtime`", "--runtime", "Pass overwrite", "Pass --overwrite", "pass force", "pass --force",
).Replace
