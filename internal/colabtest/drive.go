package colabtest

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	folderType = "application/vnd.google-apps.folder"
	binaryType = "application/octet-stream"
	rootID     = "my-drive"
)

// A DriveFile is a file or a folder in Drive.
type DriveFile struct {
	ID      string
	Path    string // from My Drive, without a leading slash; several files may have the same
	Folder  bool
	Size    int64
	SHA256  string // in hex
	Trashed bool
}

type driveState struct {
	files   []*driveFile // oldest first
	uploads map[string]*upload
	clock   time.Time
}

func newDriveState() driveState { return driveState{uploads: map[string]*upload{}} }

type driveFile struct {
	id, name, parent, mimeType string
	created, modified          time.Time
	trashed, hidden            bool
	blob
}

// A blob is content on disk. It never changes: a new version of a file is a new blob.
type blob struct {
	path, md5, sha256 string
	size              int64
}

// DriveFiles returns all that is in Drive, oldest first.
func (g *Google) DriveFiles() (all []DriveFile) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, f := range g.drive.files {
		all = append(all, DriveFile{f.id, g.drive.pathOf(f), f.mimeType == folderType, f.size, f.sha256, f.trashed})
	}
	return all
}

// ReadDrive returns the content of the newest file at a path such as "data/a.csv", if there is one.
func (g *Google) ReadDrive(drivePath string) ([]byte, bool) {
	g.mu.Lock()
	var newest blob
	for _, f := range g.drive.files {
		if !f.trashed && g.drive.pathOf(f) == drivePath {
			newest = f.blob
		}
	}
	g.mu.Unlock()
	data, err := os.ReadFile(newest.path)
	return data, err == nil
}

// PutDrive adds a file, and any folders that its path lacks, and returns its id.
// If the path is taken, there are now two.
func (g *Google) PutDrive(drivePath string, content []byte) (id string) {
	parent := rootID
	folders, name := path.Split(drivePath)
	g.mu.Lock()
	for folder := range strings.FieldsFuncSeq(folders, func(r rune) bool { return r == '/' }) {
		i := slices.IndexFunc(g.drive.files, func(f *driveFile) bool {
			return f.parent == parent && f.name == folder && f.mimeType == folderType && !f.trashed
		})
		if i >= 0 {
			parent = g.drive.files[i].id
		} else {
			parent = g.drive.add(driveFile{name: folder, parent: parent, mimeType: folderType}).id
		}
	}
	g.mu.Unlock()
	return g.AddDrive(parent, name, binaryType, content)
}

// AddDrive is PutDrive for what a path cannot say: a name with a slash, a second folder of one
// name, or a Google document. parentID may be "root". Google's own types have no content.
func (g *Google) AddDrive(parentID, name, mimeType string, content []byte) (id string) {
	f := driveFile{name: name, parent: canonicalID(parentID), mimeType: mimeType}
	if !f.native() {
		var err error
		f.blob, err = g.writeBlob(bytes.NewReader(content))
		g.check(err)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.drive.add(f).id
}

// TrashDrive moves a file to the trash, where a listing still finds it unless it says trashed=false.
func (g *Google) TrashDrive(id string) { g.editDrive(id, func(f *driveFile) { f.trashed = true }) }

// HideDrive makes a file one that another app created, which drive.file cannot see.
func (g *Google) HideDrive(id string) { g.editDrive(id, func(f *driveFile) { f.hidden = true }) }

func (g *Google) editDrive(id string, edit func(*driveFile)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, f := range g.drive.tree(id) {
		edit(f)
	}
}

func (g *Google) newBlobPath() string { return filepath.Join(g.dir, "blob-"+newID()) }

func (g *Google) writeBlob(content io.Reader) (blob, error) {
	f, err := os.Create(g.newBlobPath())
	if err != nil {
		return blob{}, err
	}
	_, err = io.Copy(f, content)
	if err = errors.Join(err, f.Close()); err != nil {
		return blob{}, err
	}
	return measure(f.Name())
}

func measure(path string) (blob, error) {
	f, err := os.Open(path)
	if err != nil {
		return blob{}, err
	}
	defer f.Close()
	short, long := md5.New(), sha256.New()
	size, err := io.Copy(io.MultiWriter(short, long), f)
	return blob{path, hex.EncodeToString(short.Sum(nil)), hex.EncodeToString(long.Sum(nil)), size}, err
}

// native reports whether the file is of one of Google's own types, such as a folder.
func (f *driveFile) native() bool {
	return strings.HasPrefix(f.mimeType, "application/vnd.google-apps.")
}

func canonicalID(id string) string {
	if id == "root" {
		return rootID
	}
	return id
}

// The methods below need g.mu held.

// now never gives the same millisecond twice, so that "newest" always has one answer.
func (d *driveState) now() time.Time {
	d.clock = d.clock.Add(time.Millisecond)
	if now := time.Now().UTC().Truncate(time.Millisecond); now.After(d.clock) {
		d.clock = now
	}
	return d.clock
}

func (d *driveState) add(f driveFile) *driveFile {
	f.id, f.created = cmp.Or(f.id, newID()), d.now()
	f.modified = f.created
	d.files = append(d.files, &f)
	return &f
}

func (d *driveState) byID(id string) *driveFile {
	if i := slices.IndexFunc(d.files, func(f *driveFile) bool { return f.id == id }); i >= 0 {
		return d.files[i]
	}
	return nil
}

// visible returns the file, My Drive included, or nil if drive.file sees none with that id.
func (d *driveState) visible(id string) *driveFile {
	if canonicalID(id) == rootID {
		return &driveFile{id: rootID, name: "My Drive", mimeType: folderType}
	}
	if f := d.byID(id); f != nil && !f.hidden {
		return f
	}
	return nil
}

// tree returns a file and all that is under it.
func (d *driveState) tree(id string) (all []*driveFile) {
	for _, f := range d.files {
		if f.id == id {
			all = append(all, f)
		} else if f.parent == id {
			all = append(all, d.tree(f.id)...)
		}
	}
	return all
}

func (d *driveState) pathOf(f *driveFile) string {
	if parent := d.byID(f.parent); parent != nil {
		return d.pathOf(parent) + "/" + f.name
	}
	return f.name
}
