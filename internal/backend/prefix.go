package backend

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

const endpointDigits = 12

// A Prefix names the runtimes of a backend on which each is a folder, called by its endpoint.
type Prefix string

// Endpoint returns the endpoint of the runtime that has this key.
func (p Prefix) Endpoint(key string) string {
	sum := sha256.Sum256([]byte(key))
	return string(p) + hex.EncodeToString(sum[:])[:endpointDigits]
}

// Resolve returns the endpoint of the runtime that ref means.
func (p Prefix) Resolve(ref Ref) string { return cmp.Or(ref.Endpoint, p.Endpoint(ref.Key)) }

// Owns reports whether name could have come from [Prefix.Endpoint]. No other may be removed.
func (p Prefix) Owns(name string) bool {
	digits, ok := strings.CutPrefix(name, string(p))
	return ok && len(digits) == endpointDigits && strings.Trim(digits, "0123456789abcdef") == ""
}
