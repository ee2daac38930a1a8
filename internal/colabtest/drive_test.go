package colabtest_test

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/colab-exec/colab-exec/internal/colabtest"
)

func driveBearer(g *colabtest.Google) http.Header {
	return http.Header{"Authorization": {"Bearer " + g.AccessToken(colabtest.ScopeDrive)}}
}

func TestDriveListing(t *testing.T) {
	g := colabtest.Start(t, colabtest.Options{NoJupyter: true, DrivePageSize: 1})
	const name = `it's a\b and c`
	want := []string{g.PutDrive(name, nil), g.PutDrive(name, nil)}
	g.PutDrive("folder/"+name, nil)
	g.TrashDrive(g.PutDrive(name, nil))
	g.HideDrive(g.PutDrive(name, nil))

	var got []string
	query := url.Values{"q": {`name='it\'s a\\b and c' and 'root' in parents and trashed=false`}, "fields": {"nextPageToken,files(id)"}}
	for more := true; more; {
		var page struct {
			NextPageToken string
			Files         []map[string]string
		}
		err := send(t, "GET "+g.Origin().String()+"/drive/v3/files?"+query.Encode(), driveBearer(g), "").Decode(&page)
		if err != nil || len(page.Files) != 1 || len(page.Files[0]) != 1 {
			t.Fatalf("got %v, %v; want one file, with one field", page, err)
		}
		got, more = append(got, page.Files[0]["id"]), page.NextPageToken != ""
		query.Set("pageToken", page.NextPageToken)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestDriveUpload(t *testing.T) {
	const unit = 256 << 10
	g := colabtest.Start(t, colabtest.Options{NoJupyter: true, ChunkLimit: unit})
	id := g.PutDrive("a/b", []byte("old"))
	session := send(t, "PATCH "+g.Origin().String()+"/upload/drive/v3/files/"+id+"?uploadType=resumable", driveBearer(g), "").Header.Get("Location")
	data := strings.Repeat("a", unit) + strings.Repeat("b", unit) + "c"
	for _, step := range []struct {
		sent, body    string
		status        int
		stored, shown string
	}{
		{"bytes */*", "", 308, "", "old"},
		{"bytes 0-524287/*", data[:2*unit], 308, "bytes=0-262143", "old"},
		{"bytes 0-524288/524289", data, 308, "bytes=0-524287", "old"},
		{"bytes 524288-524288/524289", "c", 200, "", data},
		{"bytes */524289", "", 200, "", data},
	} {
		reply := send(t, "PUT "+session, http.Header{"Content-Range": {step.sent}}, step.body)
		if shown, _ := g.ReadDrive("a/b"); reply.Status != step.status || reply.Header.Get("Range") != step.stored || string(shown) != step.shown {
			t.Errorf("%s: got %d and %q, with %d bytes in Drive", step.sent, reply.Status, reply.Header.Get("Range"), len(shown))
		}
	}
	if got := g.DriveFiles(); len(got) != 2 || got[1].ID != id || got[1].Size != int64(len(data)) {
		t.Errorf("Drive holds %v, want the folder and the same file", got)
	}
}
