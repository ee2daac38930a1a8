// Command bench measures the built binary beside a bare-protocol baseline, in the same run, against
// a real Jupyter server behind a simulated link. It prints the tables of docs/performance.md.
// Memory and CPU figures come from /proc, so it needs Linux.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"time"
)

const (
	roundTrip = 50 * time.Millisecond
	megabits  = 100
)

var suites = []struct {
	name string
	run  func(*lab)
}{
	{"calls", calls}, {"first", firstResult}, {"transfers", transfers}, {"memory", memory}, {"scale", scale},
}

func main() {
	only := flag.String("only", "", "run the suites that match this: calls, first, transfers, memory, scale")
	flag.Parse()
	log.SetFlags(0)
	wanted := must(regexp.Compile(*only))
	dir := must(os.MkdirTemp("", "colab-exec-bench-"))
	defer func() { check(os.RemoveAll(dir)) }()
	binary := filepath.Join(dir, "colab-exec")
	build := exec.Command("go", "build", "-o", binary, "github.com/colab-exec/colab-exec/cmd/colab-exec")
	build.Stderr = os.Stderr
	check(build.Run())

	fmt.Printf("%d cores, %s round trip, %d Mbit/s a connection\n\n", runtime.NumCPU(), roundTrip, megabits)
	fmt.Println("| Work | Measured | Baseline | Ratio | Target | |\n|---|---|---|---|---|---|")
	for _, suite := range suites {
		if wanted.MatchString(suite.name) {
			withLab(binary, filepath.Join(dir, suite.name), suite.run)
		}
	}
}

// compare prints a row whose target is a ratio to its baseline.
func compare(work string, measured, baseline time.Duration, target float64) {
	ratio := float64(measured) / float64(baseline)
	row(work, show(measured), show(baseline), fmt.Sprintf("%.2f", ratio), fmt.Sprint(target), ratio <= target)
}

// limit prints a row whose target is a figure.
func limit(work string, measured, target float64, unit string) {
	row(work, fmt.Sprintf("%.1f %s", measured, unit), "", "", fmt.Sprintf("%g %s", target, unit), measured <= target)
}

func row(work, measured, baseline, ratio, target string, met bool) {
	fmt.Printf("| %s | %s | %s | %s | %s | %s |\n", work, measured, baseline, ratio, target, verdict(met))
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

func show(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%.0f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

func timed(do func()) time.Duration {
	start := time.Now()
	do()
	return time.Since(start)
}

// medians takes n samples of each kind, in turns, so that a slow spell of the machine hits all alike.
func medians(n int, kinds ...func() time.Duration) []time.Duration {
	samples := make([][]time.Duration, len(kinds))
	for range n {
		for i, sample := range kinds {
			samples[i] = append(samples[i], sample())
		}
	}
	result := make([]time.Duration, len(kinds))
	for i := range kinds {
		result[i] = median(samples[i])
	}
	return result
}

func median(samples []time.Duration) time.Duration {
	slices.Sort(samples)
	return samples[len(samples)/2]
}

// check panics, so that deferred calls still end every process.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
