//go:build !linux && !darwin

package local

// No runtime starts here, so there are no processes to find.

func processIDs() ([]int, error) { return nil, nil }

func inspect(int) (process, bool) { return process{}, false }
