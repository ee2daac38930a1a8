//go:build live

package colab_test

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/colab-exec/colab-exec/internal/auth"
	"github.com/colab-exec/colab-exec/internal/backend"
	"github.com/colab-exec/colab-exec/internal/backend/backendtest"
	"github.com/colab-exec/colab-exec/internal/backend/colab"
	"github.com/colab-exec/colab-exec/internal/web"
)

// TestLive takes a CPU runtime on real Colab, with the user's own sign-in, and releases it:
//
//	go test -tags live -run TestLive ./internal/backend/colab
func TestLive(t *testing.T) {
	backendtest.Run(t, func(t *testing.T) backend.Backend {
		home, err := os.UserHomeDir()
		if err != nil {
			t.Fatal(err)
		}
		dir, w := cmp.Or(os.Getenv("COLAB_EXEC_CONFIG_DIR"), filepath.Join(home, ".config", "colab-exec")), web.New(nil, nil)
		return colab.New(w, auth.NewStore(dir, w).Colab())
	})
}
