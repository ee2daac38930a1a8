package colabtest

import (
	"strings"
)

const cpu = "CPU"

// A model is a kind of hardware. The fake keeps its own table, so that it can catch a wrong one.
type model struct {
	variant  int // an index into variants
	oneShape bool
	rate     float64 // made-up compute units an hour
}

var (
	variants = []string{"DEFAULT", "GPU", "TPU"}
	models   = map[string]model{
		cpu:  {0, false, 0.25},
		"T4": {1, false, 1.5}, "L4": {1, true, 2}, "A100": {1, false, 6}, "H100": {1, true, 12}, "G4": {1, true, 9},
		"V5E1": {2, true, 3}, "V6E1": {2, true, 4},
	}
	// versions are the images that exist. An empty one means the latest.
	versions = []string{"", "2026.07", "2026.04"}
)

// An order is what a client asked to have allocated.
type order struct {
	account     string
	key         string // a notebook hash on the tunnel, or an id on the public API
	accelerator string
	highMemory  bool
	version     string
}

// wireName spells an accelerator as both control planes do.
func wireName(accelerator string) string { return strings.Replace(accelerator, cpu, "NONE", 1) }

// newEndpoint returns an id such as gpu-t4-s-kkb-usw4b0-1a2b3c4d5e6f7.
func (o order) newEndpoint() string {
	kind, shape := strings.ToLower(variants[models[o.accelerator].variant]+"-"+o.accelerator), "s"
	if o.accelerator == cpu {
		kind = "m"
	}
	if o.highMemory {
		shape = "hm"
	}
	return kind + "-" + shape + "-kkb-usw4b0-" + newID()
}
