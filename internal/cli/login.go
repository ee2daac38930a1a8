package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/colab-exec/colab-exec/internal/auth"
	"github.com/colab-exec/colab-exec/internal/backend"
	"github.com/colab-exec/colab-exec/internal/fault"
)

func (a *app) loginCommand() *cobra.Command {
	var opts auth.LoginOptions
	cmd := &cobra.Command{
		Use: "login", Short: "Sign in to Colab, or to Drive", Args: cobra.NoArgs,
		RunE: a.do(func(ctx context.Context, _ []string) error {
			opts.In, opts.Out, opts.Open = a.in, a.console, openBrowser
			email, err := a.logins.Login(ctx, opts)
			switch {
			case err != nil:
				return err
			case opts.Drive:
				fmt.Fprintln(a.out, "Signed in to Drive.")
			case email == "":
				fmt.Fprintln(a.out, "Signed in to Colab.")
			default:
				fmt.Fprintf(a.out, "Signed in to Colab as %s.\n", email)
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&opts.ClientFile, "client-file", "", "Your OAuth client's JSON `file`, from the Google Cloud console")
	cmd.Flags().BoolVar(&opts.Drive, "drive", false, "Sign in to Drive, for the files that colab-exec makes and no others")
	cmd.Flags().BoolVar(&opts.NoBrowser, "no-browser", false, "Print the link, and read the address that it ends at from stdin")
	return cmd
}

// openBrowser does not wait, since some browsers return only when closed. The link is printed in any case.
func openBrowser(url string) error {
	browser.Stdout, browser.Stderr = io.Discard, io.Discard
	go func() { _ = browser.OpenURL(url) }()
	return nil
}

func (a *app) logoutCommand() *cobra.Command {
	var revoke bool
	cmd := &cobra.Command{
		Use: "logout", Short: "Delete both token files", Args: cobra.NoArgs,
		RunE: a.do(func(ctx context.Context, _ []string) error {
			leases, _ := a.runner.Fleet.Leases.All()
			for _, l := range leases {
				if l.Place.Backend == backend.Colab {
					return fault.New(fault.RuntimeBusy, "a Colab runtime is held, and could not be released after a logout").
						WithHint("Run `colab-exec release --all` first.")
				}
			}
			result, err := a.logins.Logout(ctx, revoke)
			for _, file := range result.Revoked {
				fmt.Fprintln(a.out, "Revoked the grant in", file)
			}
			for _, file := range result.Removed {
				fmt.Fprintln(a.out, "Deleted", file)
			}
			if err == nil && len(result.Removed) == 0 {
				fmt.Fprintln(a.out, "There was no token file.")
			}
			if result.Gcloud != "" {
				a.console.say("gcloud's sign-in remains in %s; `gcloud auth application-default revoke` ends it", result.Gcloud)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&revoke, "revoke", false, "Also end the grants at Google, for every client of the same Cloud project")
	return cmd
}
