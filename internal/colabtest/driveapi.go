package colabtest

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A driveError is a refusal in Drive's terms.
type driveError struct {
	status          int
	reason, message string
}

var errDriveBroken = &driveError{http.StatusInternalServerError, "internalError", "Internal error."}

func driveNotFound(id string) *driveError {
	return &driveError{http.StatusNotFound, "notFound", "File not found: " + id + "."}
}

// malformed refuses a request, as a violation.
func (g *Google) malformed(r *http.Request, message string) *driveError {
	g.violate(r, "%s", message)
	return &driveError{http.StatusBadRequest, "invalid", message}
}

// A driveHandler answers, or returns the refusal to answer with.
type driveHandler func(http.ResponseWriter, *http.Request) *driveError

func (h driveHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h(w, r); err != nil {
		_, _ = io.Copy(io.Discard, r.Body)
		writeAPIError(w, err.status, err.reason, err.message)
	}
}

func (g *Google) routeDrive(mux *http.ServeMux) {
	for pattern, serve := range map[string]driveHandler{
		"GET /drive/v3/files":               g.serveList,
		"POST /drive/v3/files":              g.serveCreate,
		"GET /drive/v3/files/generateIds":   serveIDs,
		"GET /drive/v3/files/{id}":          g.serveGet,
		"DELETE /drive/v3/files/{id}":       g.serveDelete,
		"POST /upload/drive/v3/files":       g.serveOpenUpload,
		"PATCH /upload/drive/v3/files/{id}": g.serveOpenUpload,
	} {
		mux.Handle(pattern, driveHandler(func(w http.ResponseWriter, r *http.Request) *driveError {
			if err := g.authorizeDrive(r); err != nil {
				return err
			}
			return serve(w, r)
		}))
	}
	mux.Handle("PUT /upload/drive/v3/files", driveHandler(g.serveChunk))
	mux.Handle("PUT /upload/drive/v3/files/{id}", driveHandler(g.serveChunk))
}

func (g *Google) authorizeDrive(r *http.Request) *driveError {
	switch scopes := g.bearerScopes(r); {
	case scopes == nil:
		return &driveError{http.StatusUnauthorized, "authError", "Invalid credentials."}
	case !slices.Contains(scopes, ScopeDrive):
		return &driveError{http.StatusForbidden, "insufficientPermissions", "Request had insufficient authentication scopes."}
	}
	return nil
}

// presentFile describes a file by the fields that were asked for, and no others.
func (g *Google) presentFile(f driveFile, fields string) object {
	const stamp = "2006-01-02T15:04:05.000Z"
	all := object{
		"kind": "drive#file", "id": f.id, "name": f.name, "mimeType": f.mimeType, "parents": []string{f.parent},
		"trashed": f.trashed, "createdTime": f.created.Format(stamp), "modifiedTime": f.modified.Format(stamp),
	}
	if !f.native() {
		all["size"], all["md5Checksum"] = strconv.FormatInt(f.size, 10), f.md5
		if !g.options().NoSHA256 {
			all["sha256Checksum"] = f.sha256
		}
	}
	wanted := strings.Split(strings.ReplaceAll(cmp.Or(fields, "kind,id,name,mimeType"), " ", ""), ",")
	maps.DeleteFunc(all, func(name string, _ any) bool { return fields != "*" && !slices.Contains(wanted, name) })
	return all
}

var listedFields = regexp.MustCompile(`files\(([^)]*)\)|$`)

func (g *Google) serveList(w http.ResponseWriter, r *http.Request) *driveError {
	q := r.URL.Query()
	matches, ok := parseQuery(q.Get("q"))
	size, sizeErr := strconv.Atoi(cmp.Or(q.Get("pageSize"), "100"))
	start, startErr := strconv.Atoi(cmp.Or(q.Get("pageToken"), "0"))
	if !ok || sizeErr != nil || startErr != nil || size < 1 || size > 1000 || start < 0 {
		return g.malformed(r, "cannot parse "+r.URL.RawQuery)
	}
	var found []driveFile
	g.mu.Lock()
	for _, f := range g.drive.files {
		if !f.hidden && matches(f) {
			found = append(found, *f)
		}
	}
	end := min(len(found), start+min(size, cmp.Or(g.opts.DrivePageSize, size)))
	g.mu.Unlock()

	fields, page := q.Get("fields"), []object{}
	for _, f := range found[min(start, end):end] {
		page = append(page, g.presentFile(f, listedFields.FindStringSubmatch(fields)[1]))
	}
	reply := object{"files": page}
	if end < len(found) && (fields == "" || strings.Contains(fields, "nextPageToken")) {
		reply["nextPageToken"] = strconv.Itoa(end)
	}
	writeJSON(w, http.StatusOK, reply)
	return nil
}

func serveIDs(w http.ResponseWriter, r *http.Request) *driveError {
	count, _ := strconv.Atoi(cmp.Or(r.URL.Query().Get("count"), "10"))
	if count < 1 || count > 1000 {
		return &driveError{http.StatusBadRequest, "invalid", "The count must be from 1 to 1000."}
	}
	ids := make([]string, count)
	for i := range ids {
		ids[i] = newID()
	}
	writeJSON(w, http.StatusOK, object{"ids": ids})
	return nil
}

// readMetadata returns the file that a request's body describes.
func (g *Google) readMetadata(r *http.Request) (driveFile, *driveError) {
	var given struct {
		ID, Name, MimeType string
		Parents            []string
	}
	body, err := io.ReadAll(r.Body)
	switch {
	case err != nil:
		return driveFile{}, errDriveBroken
	case len(body) > 0 && json.Unmarshal(body, &given) != nil:
		return driveFile{}, g.malformed(r, "the metadata is not JSON")
	case len(given.Parents) > 1, len(given.Parents) > 0 && r.Method == http.MethodPatch:
		return driveFile{}, g.malformed(r, "only a new file takes parents, and only one")
	}
	return driveFile{
		id: given.ID, name: cmp.Or(given.Name, "Untitled"), parent: canonicalID(append(given.Parents, rootID)[0]),
		mimeType: cmp.Or(given.MimeType, r.Header.Get("X-Upload-Content-Type"), binaryType),
	}, nil
}

// admit says why a file cannot be added, if it cannot. The caller holds g.mu.
func (d *driveState) admit(f driveFile) *driveError {
	if parent := d.visible(f.parent); parent == nil || parent.mimeType != folderType {
		return driveNotFound(f.parent)
	}
	if d.byID(f.id) != nil {
		return &driveError{http.StatusConflict, "fileIdInUse", "A file already exists with the provided ID."}
	}
	return nil
}

func (g *Google) create(f driveFile) (driveFile, *driveError) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.drive.admit(f); err != nil {
		return driveFile{}, err
	}
	return *g.drive.add(f), nil
}

// serveCreate makes a folder, or an empty file.
func (g *Google) serveCreate(w http.ResponseWriter, r *http.Request) *driveError {
	f, refusal := g.readMetadata(r)
	if refusal != nil {
		return refusal
	}
	if !f.native() {
		var err error
		if f.blob, err = g.writeBlob(http.NoBody); !g.check(err) {
			return errDriveBroken
		}
	}
	if f, refusal = g.create(f); refusal == nil {
		writeJSON(w, http.StatusOK, g.presentFile(f, r.URL.Query().Get("fields")))
	}
	return refusal
}

func (g *Google) lookUp(id string) (driveFile, *driveError) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if f := g.drive.visible(id); f != nil {
		return *f, nil
	}
	return driveFile{}, driveNotFound(id)
}

func (g *Google) serveGet(w http.ResponseWriter, r *http.Request) *driveError {
	f, refusal := g.lookUp(r.PathValue("id"))
	switch {
	case refusal != nil:
		return refusal
	case r.URL.Query().Get("alt") != "media":
		writeJSON(w, http.StatusOK, g.presentFile(f, r.URL.Query().Get("fields")))
		return nil
	case f.native():
		return &driveError{http.StatusForbidden, "fileNotDownloadable", "Only files with binary content can be downloaded."}
	}
	content, err := os.Open(f.path)
	if err != nil {
		return driveNotFound(f.id) // deleted this moment
	}
	defer content.Close()
	if g.options().NoRanges {
		r.Header.Del("Range")
	}
	w.Header().Set("Content-Type", f.mimeType)
	http.ServeContent(w, r, "", time.Time{}, content)
	return nil
}

func (g *Google) serveDelete(w http.ResponseWriter, r *http.Request) *driveError {
	f, refusal := g.lookUp(r.PathValue("id"))
	if refusal != nil {
		return refusal
	}
	g.mu.Lock()
	for _, doomed := range g.drive.tree(f.id) {
		g.drive.files = slices.DeleteFunc(g.drive.files, func(f *driveFile) bool { return f == doomed })
		_ = os.Remove(doomed.path)
	}
	g.mu.Unlock()
	w.WriteHeader(http.StatusNoContent)
	return nil
}
