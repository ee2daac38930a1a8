package mcpserver

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const rootsPatience = 2 * time.Second

// findRoot looks for the host's project folder, since some hosts start us in / or at home.
//
//nolint:staticcheck // roots are deprecated, yet some hosts tell in no other way
func (s *server) findRoot(ctx context.Context, session *mcp.ServerSession) {
	if dir := os.Getenv("CLAUDE_PROJECT_DIR"); dir != "" {
		s.runner.OfferRoot(dir)
		return
	}
	params := session.InitializeParams()
	if s.runner.Settings.Root != "" || params == nil || params.Capabilities == nil || params.Capabilities.RootsV2 == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, rootsPatience)
	defer cancel()
	listed, err := session.ListRoots(ctx, nil)
	if err != nil || len(listed.Roots) == 0 {
		return
	}
	if u, err := url.Parse(listed.Roots[0].URI); err == nil && u.Scheme == "file" {
		if runtime.GOOS == "windows" {
			u.Path = strings.TrimPrefix(u.Path, "/")
		}
		s.runner.OfferRoot(filepath.FromSlash(u.Path))
	}
}
