package colabtest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"sync"
)

const (
	chunkUnit = 256 << 10
	unknown   = -1
)

// An upload is a resumable session.
type upload struct {
	target  driveFile // the file to make, or the one whose content to replace
	replace bool
	fields  string
	path    string // of the bytes so far

	mu     sync.Mutex // not held while a chunk arrives, since its connection may go silent
	total  int64
	stored int64
	result *driveFile
}

// ExpireUploads ends every upload session, as a week does.
func (g *Google) ExpireUploads() {
	g.mu.Lock()
	defer g.mu.Unlock()
	clear(g.drive.uploads)
}

func (g *Google) serveOpenUpload(w http.ResponseWriter, r *http.Request) *driveError {
	total, err := strconv.ParseInt(cmp.Or(r.Header.Get("X-Upload-Content-Length"), "-1"), 10, 64)
	if err != nil || r.URL.Query().Get("uploadType") != "resumable" {
		return g.malformed(r, "want uploadType=resumable, and a number as the length")
	}
	u := &upload{replace: r.Method == http.MethodPatch, fields: r.URL.Query().Get("fields"), path: g.newBlobPath(), total: total}
	var refusal *driveError
	if u.target, refusal = g.readMetadata(r); refusal != nil {
		return refusal
	}
	if u.replace {
		if u.target, refusal = g.lookUp(r.PathValue("id")); refusal != nil {
			return refusal
		}
	}
	if !g.check(os.WriteFile(u.path, nil, 0o600)) {
		return errDriveBroken
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if !u.replace {
		if refusal = g.drive.admit(u.target); refusal != nil {
			return refusal
		}
	}
	id := newID()
	g.drive.uploads[id] = u
	w.Header().Set("Location", g.Origin().String()+r.URL.Path+"?uploadType=resumable&upload_id="+id)
	return nil
}

// A chunk is the part of a file that a request carries. One of length zero asks what is stored.
type chunk struct{ first, length, total int64 }

var contentRange = regexp.MustCompile(`^bytes (?:\*|(\d+)-(\d+))/(\d+|\*)$`)

func parseChunk(r *http.Request) (chunk, bool) {
	header := r.Header.Get("Content-Range")
	if header == "" {
		return chunk{0, r.ContentLength, r.ContentLength}, r.ContentLength >= 0
	}
	match := contentRange.FindStringSubmatch(header)
	if match == nil {
		return chunk{}, false
	}
	number := func(s string) int64 {
		if n, err := strconv.ParseInt(s, 10, 64); err == nil {
			return n
		}
		return unknown
	}
	c := chunk{total: number(match[3])}
	if match[1] != "" {
		c.first = number(match[1])
		c.length = number(match[2]) + 1 - c.first
	}
	return c, c.length == r.ContentLength
}

func (g *Google) serveChunk(w http.ResponseWriter, r *http.Request) *driveError {
	g.mu.Lock()
	u, opts := g.drive.uploads[r.URL.Query().Get("upload_id")], g.opts
	g.mu.Unlock()
	if opts.UploadsNeedBearer {
		if refusal := g.authorizeDrive(r); refusal != nil {
			return refusal
		}
	}
	if u == nil {
		return &driveError{http.StatusNotFound, "notFound", "The upload session has expired."}
	}
	c, ok := parseChunk(r)
	if !ok {
		return g.malformed(r, "Content-Range does not describe the body")
	}
	stored, err := u.accept(c)
	if err != nil {
		return g.malformed(r, err.Error())
	}
	// Bytes that are stored already stay as they are.
	if _, err := io.CopyN(io.Discard, r.Body, stored-c.first); err == nil {
		stored += u.write(r.Body, stored, min(c.first+c.length-stored, cmp.Or(opts.ChunkLimit, c.length)))
	}
	_, _ = io.Copy(io.Discard, r.Body)
	return g.answerChunk(w, u, stored)
}

// accept checks a chunk against the session, and returns how much is stored.
func (u *upload) accept(c chunk) (stored int64, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	total, end := u.total, c.first+c.length
	if total == unknown {
		total = c.total
	}
	switch {
	case c.total != unknown && c.total != total, total != unknown && max(end, u.stored) > total:
		return 0, fmt.Errorf("the chunk does not fit the upload's length, %d", total)
	case c.first > u.stored:
		return 0, fmt.Errorf("the chunk starts at %d, but %d bytes are stored", c.first, u.stored)
	case end != total && c.length%chunkUnit != 0:
		return 0, errors.New("only the last chunk may be no multiple of 256 KiB")
	}
	u.total = total
	return u.stored, nil
}

// write returns how many bytes it stored. Of a broken chunk it keeps whole units.
func (u *upload) write(body io.Reader, offset, length int64) int64 {
	f, err := os.OpenFile(u.path, os.O_WRONLY, 0)
	if err != nil {
		return 0
	}
	defer f.Close()
	n, err := io.CopyN(io.NewOffsetWriter(f, offset), body, length)
	if err != nil {
		n -= n % chunkUnit
	}
	return n
}

func (g *Google) answerChunk(w http.ResponseWriter, u *upload, stored int64) *driveError {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.stored = max(u.stored, stored)
	if u.stored != u.total {
		if u.stored > 0 {
			w.Header().Set("Range", fmt.Sprintf("bytes=0-%d", u.stored-1))
		}
		w.WriteHeader(http.StatusPermanentRedirect)
		return nil
	}
	if u.result == nil {
		f, refusal := g.commit(u)
		if refusal != nil {
			return refusal
		}
		u.result = &f
	}
	writeJSON(w, http.StatusOK, g.presentFile(*u.result, u.fields))
	return nil
}

// commit turns a whole upload into a file. Until then Drive shows nothing of it.
func (g *Google) commit(u *upload) (driveFile, *driveError) {
	truncateErr := os.Truncate(u.path, u.total)
	content, err := measure(u.path)
	if !g.check(errors.Join(truncateErr, err)) {
		return driveFile{}, errDriveBroken
	}
	if !u.replace {
		f := u.target
		f.blob = content
		return g.create(f)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	f := g.drive.visible(u.target.id)
	if f == nil {
		return driveFile{}, driveNotFound(u.target.id)
	}
	_ = os.Remove(f.path)
	f.blob, f.modified = content, g.drive.now()
	return *f, nil
}
