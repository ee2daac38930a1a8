package web_test

import (
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// productFiles returns the Go and Python that the binary holds, by path.
func productFiles(t *testing.T) map[string]string {
	files, root := map[string]string{}, os.DirFS("..")
	err := fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		} else if entry.IsDir() && (strings.HasSuffix(path, "test") || entry.Name() == "testdata") {
			return fs.SkipDir
		}
		if strings.HasSuffix(path, ".py") || strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			text, err := fs.ReadFile(root, path)
			files[path] = string(text)
			return err
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestNoOtherPackageOpensAConnection(t *testing.T) {
	dials := regexp.MustCompile(`\b(net|tls)\.Dial|\bhttp\.(Default(Client|Transport)|Get|Head|Post|PostForm|Client\{|Transport\{)\b`)
	for path, text := range productFiles(t) {
		if found := dials.FindString(text); found != "" && !strings.HasPrefix(path, "web/") {
			t.Errorf("%s uses %s, which would pass by the rules of this package", path, found)
		}
	}
}

func TestTheProductKnowsNoHostButGoogles(t *testing.T) {
	hosts := map[string]bool{}
	for _, text := range productFiles(t) {
		for _, found := range regexp.MustCompile(`"https://([\w.-]+)`).FindAllStringSubmatch(text, -1) {
			hosts[found[1]] = true
		}
	}
	got := slices.Sorted(maps.Keys(hosts))
	if want := []string{"accounts.google.com", "colab.research.google.com", "colaboratory.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com"}; !slices.Equal(got, want) {
		t.Errorf("the source has addresses at %q, want %q", got, want)
	}
}
