package colabtest

import (
	"regexp"
	"strconv"
	"strings"
)

const quoted = `'((?:[^'\\]|\\['\\])*)'`

var (
	queryTerm = regexp.MustCompile(`^\s*(?:(name|mimeType)\s*(!?=)\s*` + quoted + `|` + quoted + `\s+in\s+parents|trashed\s*=\s*(true|false))\s*(and\s|$)`)
	unescape  = strings.NewReplacer(`\\`, `\`, `\'`, `'`)
)

// parseQuery reads a listing's q: terms about name, mimeType, parents and trashed, joined by "and".
// Names match in any case, since it is not known that Drive's do not.
func parseQuery(q string) (matches func(*driveFile) bool, ok bool) {
	if q == "" {
		return func(*driveFile) bool { return true }, true
	}
	term := queryTerm.FindStringSubmatch(q)
	if term == nil {
		return nil, false
	}
	field, equal, value, parent, trashed := term[1], term[2] == "=", unescape.Replace(term[3]), unescape.Replace(term[4]), term[5]
	rest, ok := parseQuery(q[len(term[0]):])
	return func(f *driveFile) bool {
		switch {
		case !rest(f):
			return false
		case field == "name":
			return strings.EqualFold(f.name, value) == equal
		case field == "mimeType":
			return (f.mimeType == value) == equal
		case trashed != "":
			return strconv.FormatBool(f.trashed) == trashed
		}
		return f.parent == canonicalID(parent)
	}, ok
}
