//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/colab-exec/colab-exec/internal/colabtest"
)

// newcomer returns a world that has no sign-in, and no gcloud.
func newcomer(t *testing.T) *world {
	w := newWorld(t, colabtest.Options{NoJupyter: true})
	w.cli("logout").wantExit(0)
	w.env = append(w.env, "PATH="+w.bin)
	return w
}

// installGcloud puts a script on PATH that notes how it was run, and then does as it is told.
func (w *world) installGcloud(then string) {
	script := fmt.Sprintf("#!/bin/sh\nPATH=/usr/bin:/bin\necho \"$* $CLOUDSDK_CONFIG\" > %q\nmkdir \"$CLOUDSDK_CONFIG/logs\"\n%s\n", filepath.Join(w.dir, "gcloud.args"), then)
	w.installProgram("gcloud", script)
}

func TestLoginShowsANewcomerHowToMakeAClient(t *testing.T) {
	w := newcomer(t)
	contains(t, "stderr", w.cli("login").wantExit(2).stderr,
		"Enable the Colab API", "https://console.cloud.google.com/apis/library/colaboratory.googleapis.com",
		"Publish the app", "https://console.cloud.google.com/auth/audience", "Desktop app", "login --client-file FILE")
	w.installGcloud("exit 1") // its sign-in would be too wide to lend to a runtime
	contains(t, "stderr", w.cli("login", "--drive").wantExit(2).stderr, "apis/library/drive.googleapis.com", "login --drive --client-file FILE")
}

func TestLoginThroughGcloudLeavesTheUsersOwnAlone(t *testing.T) {
	w := newcomer(t)
	own := writeFile(t, filepath.Join(w.home, ".config", "gcloud", "application_default_credentials.json"), `{"type": "service_account"}`)
	credential := filepath.Join(w.dir, "credential.json")
	grant := func(scopes ...string) {
		w.google.WriteADC(credential, append(scopes, colabtest.ScopeEmail, "https://www.googleapis.com/auth/cloud-platform")...)
	}

	w.installGcloud("echo 'ERROR: access_denied' >&2; exit 1")
	contains(t, "a failure", w.cli("login", "--no-browser").wantExit(125).stderr, "access_denied", "in a terminal", "--client-file")
	contains(t, "gcloud's arguments", w.read("gcloud.args"), "--no-launch-browser")
	w.installGcloud(fmt.Sprintf(`cp %q "$CLOUDSDK_CONFIG/application_default_credentials.json"`, credential))
	grant()
	contains(t, "an unticked box", w.cli("login").wantExit(125).stderr, colabtest.ScopeColab, "tick every box")
	equal(t, "the config folder", tree(t, w.config), nil)

	grant(colabtest.ScopeColab)
	for range 2 { // gcloud's client is never taken for one of the user's
		o := w.cli("login").wantExit(0)
		contains(t, "what login says", o.stderr+o.stdout, "cloud-platform", "wider", "Signed in to Colab as "+colabtest.Email)
	}
	contains(t, "gcloud's arguments", w.read("gcloud.args"), "auth application-default login --scopes=openid,", colabtest.ScopeColab, w.config)
	entries, err := os.ReadDir(w.config)
	check(t, err)
	equal(t, "the config folder", fmt.Sprint(entries), "[- token.json]")
	w.cli("status").wantExit(0)

	w.cli("logout").wantExit(0)
	equal(t, "the config folder", tree(t, w.config), nil)
	equal(t, "the user's own file", readFile(t, own), `{"type": "service_account"}`)
	equal(t, "code", w.cli("status", "--json").wantExit(125).reply().Code, "signed_out")
}

func TestLoginInTwoCommands(t *testing.T) {
	w := newcomer(t)
	w.installGcloud("exit 1")
	browser := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	// The second login finds the first one's client, which comes before gcloud.
	for _, client := range []string{w.google.ClientFile(w.dir), ""} {
		begun := w.cli("login", "--no-browser", "--client-file", client).wantExit(0)
		contains(t, "stderr", begun.stderr, "login --finish")
		page, err := browser.Get(regexp.MustCompile(`http://\S+`).FindString(begun.stderr))
		check(t, err)
		check(t, page.Body.Close())
		contains(t, "stdout", w.cli("login", "--finish", page.Header.Get("Location")).wantExit(0).stdout, colabtest.Email)
	}
	equal(t, "the config folder", tree(t, w.config), []string{"token.json"})
	w.cli("status").wantExit(0)
}
