//go:build unix

package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/colab-exec/colab-exec/internal/colabtest"
)

var (
	soakJobs = flag.Int("soak.jobs", 12, "how many jobs TestSoak runs")
	soakSeed = flag.Uint64("soak.seed", 1, "the seed of TestSoak's jobs and faults")
)

// A soakFault strikes one round of jobs. Each of its steps may be nil.
type soakFault struct {
	name   string
	before func(*soak) // the jobs are started
	early  func(*soak) // while they are on their way
	during func(*soak) // once one is running
	after  func(*soak)
	loses  bool // jobs may be lost
	drops  bool // jobs that have not reached the runtime may never do so
}

var soakFaults = []soakFault{
	{name: "cut", early: (*soak).cut, during: (*soak).cut},
	{name: "cut twice", during: func(s *soak) { s.cutTwice(s.moment()) }},
	{name: "silence", during: func(s *soak) { s.google.Silence() }},
	{name: "tokens expire", early: (*soak).expire, during: (*soak).expire},
	{name: "allocation answers 500", before: func(s *soak) { s.spoilAllocation(colabtest.Fault{Status: 500}) }},
	{name: "allocation hangs", before: func(s *soak) { s.spoilAllocation(colabtest.Fault{Delay: time.Hour}) }},
	{name: "release fails", after: func(s *soak) {
		s.google.Fail(colabtest.Fault{Match: releasing, Times: 2, Status: 500})
		s.release()
	}},
	{name: "server killed early", early: (*soak).killServer, drops: true},
	{name: "server killed", during: (*soak).killServer, drops: true},
	{name: "server and keeper killed", during: func(s *soak) { s.killKeepers(); s.killServer() }, drops: true},
	{name: "reclaimed", during: func(s *soak) { s.google.Reclaim() }, loses: true},
	{name: "replaced", during: func(s *soak) { s.google.Replace(s.runtime().Endpoint) }, loses: true},
	{name: "supervisor killed", during: func(s *soak) { check(s.t, syscall.Kill(s.supervisorPID(), syscall.SIGKILL)) }, loses: true},
}

type soak struct {
	*world
	host   *host
	random *rand.Rand
	tally  map[string]int
}

// A soakJob prints numbered lines, with a gate half-way. It is a server's, or else a command's.
type soakJob struct {
	name, output string
	id           string
	command      *process
}

func TestSoak(t *testing.T) {
	s := &soak{world: newWorld(t, colabtest.Options{}), random: rand.New(rand.NewPCG(*soakSeed, 0)), tally: map[string]int{}}
	s.host = s.serve()
	var deck []int // every fault comes once before any comes again
	for started := 0; started < *soakJobs && !t.Failed(); deck = deck[1:] {
		if len(deck) == 0 {
			deck = s.random.Perm(len(soakFaults))
		}
		count := min(2+s.random.IntN(5), *soakJobs-started)
		s.round(soakFaults[deck[0]], started, count)
		started += count
	}
	s.cli("start", "--idle", "1s", "--hold", "1s").wantExit(0)
	s.awaitNothingLeft()
	t.Logf("seed %d, %d runtimes: %v", *soakSeed, len(s.google.Ended()), s.tally)
}

func (s *soak) round(fault soakFault, first, count int) {
	s.t.Logf("jobs %d to %d: %s", first, first+count-1, fault.name)
	s.tally["rounds"]++
	strike := func(step func(*soak)) {
		if step != nil {
			step(s)
		}
	}
	strike(fault.before)
	// The first is a command's, so that there is one which a server's death cannot keep from running.
	jobs := make([]soakJob, count)
	for i := range jobs {
		jobs[i] = s.startJob(fmt.Sprint("job", first+i), i == 0, fault.loses)
	}
	time.Sleep(s.moment() / 10)
	strike(fault.early)
	s.reached(jobs[0].name)
	strike(fault.during)
	for _, job := range jobs {
		s.openGate(job.name)
	}
	for _, job := range jobs {
		s.judge(job, fault)
	}
	if held := len(s.google.Runtimes()); held > 1 {
		s.t.Errorf("%d runtimes are held", held)
	}
	strike(fault.after)
}

func (s *soak) startJob(name string, command, brief bool) soakJob {
	lines := 2 + s.random.IntN(3000)
	if brief { // a lost job has only what fits in its result
		lines = 2 + lines%500
	}
	job := soakJob{name: name, output: numbered(0, lines)}
	code := s.gated(fmt.Sprintf("mark('%s-ran')\nfor i in range(%d):\n    print(i, flush=True)\n    if i == %d: gate(%[1]q)", name, lines, lines/2))
	switch kind := s.random.IntN(8); {
	case command:
		job.command = s.start(nil, "run", s.write(name+".py", code))
	case kind < 3:
		job.id = s.host.run(code, args{"wait": 0, "background": kind == 0}).JobID
	default:
		job.id = s.host.launch(s.write(name+".py", code), args{"parallel": kind < 5})
	}
	return job
}

// judge requires all of a job's output, or what the fault allows: a true beginning of it, or no run at all.
func (s *soak) judge(job soakJob, fault soakFault) {
	var output, account string
	exit := -1
	if job.command != nil {
		o := s.await(job.command)
		output, account, exit = o.stdout, o.stderr, o.exit
	} else if r := s.host.callAny("colab_poll", args{"job_id": job.id}); r.isError {
		account = r.text
	} else if output, r = s.host.readLog(job.id, 0); r.Result == nil {
		account = r.text
	} else if account, exit = r.text, *r.Result.ExitCode; r.Result.Reason == "lost" {
		output = r.Result.stdout()
	}
	switch runs := len(s.visitors(job.name + "-ran")); {
	case exit == 0 && runs == 1:
		sameText(s.t, job.name, output, job.output)
		s.tally["jobs completed"]++
		s.tally["lines checked"] += strings.Count(output, "\n")
	case fault.loses && exit == 125 && runs <= 1 && strings.HasPrefix(job.output, output):
		s.tally["jobs lost with their runtime or supervisor"]++
	case fault.drops && exit == -1 && runs == 0 && strings.Contains(account, "unknown_job"):
		s.tally["jobs never submitted"]++
	default:
		s.t.Errorf("%s ran %d times, and ended with %d: %s", job.name, runs, exit, account)
	}
}

func (s *soak) moment() time.Duration { return time.Duration(s.random.Int64N(int64(time.Second))) }

func (s *soak) cut() { s.google.Cut(s.moment()) }

func (s *soak) expire() {
	status := []int{401, 404}[s.random.IntN(2)]
	s.google.Set(func(o *colabtest.Options) { o.ExpiredProxyStatus = status })
	s.google.ExpireTokens()
	s.google.Cut(0)
}

func (s *soak) killServer() {
	s.host.server.kill()
	s.host = s.serve()
}

func (s *soak) release() {
	s.cli("release", "--all", "--force").wantExit(0)
	s.awaitNothingLeft()
}

func (s *soak) spoilAllocation(fault colabtest.Fault) {
	s.release()
	fault.Match, fault.After = assigning, true
	s.google.Fail(fault)
}
