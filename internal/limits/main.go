// Limits tries each row of docs/limits.md, for `make limits`.
//
// A trial is any test with a line "// Limit: WHAT" in its comment, where WHAT is a
// row's second column. It runs in a process of its own, which Linux refuses more
// than 1 GiB, or what a line "// Cap: N MiB" says, and which is killed at a deadline.
// Each process that it starts has the same cap.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/platen-ingress/platen/internal/child"
	"github.com/platen-ingress/platen/internal/limittest"
)

const deadline = 4 * time.Minute

func main() {
	pattern := flag.String("run", "", "try only the rows that match this `pattern`")
	jobs := flag.Int("jobs", 2, "trials at a time")
	flag.Parse()
	if err := run(*pattern, *jobs); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(pattern string, jobs int) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	wanted, err := regexp.Compile(pattern)
	rows, rowsErr := readRows(".")
	trials, trialsErr := findTrials(".")
	if err = errors.Join(err, rowsErr, trialsErr, match(rows, trials)); err != nil {
		return err
	}
	trials = slices.DeleteFunc(trials, func(t trial) bool { return !slices.ContainsFunc(t.rows, wanted.MatchString) })
	if len(trials) == 0 {
		return fmt.Errorf("no row matches %q", pattern)
	}
	scratch, err := os.MkdirTemp("", "platen-limits-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	var (
		group    errgroup.Group
		mu       sync.Mutex
		failures []error
		tried    = map[string]bool{}
	)
	group.SetLimit(jobs)
	fmt.Printf("%-4s %9s %9s %7s %7s  %s\n", "", "peak", "cap", "time", "CPU", "row")
	for i, t := range trials {
		binary := filepath.Join(scratch, strings.ReplaceAll(t.dir, "/", "-"))
		if !slices.ContainsFunc(trials[:i], func(earlier trial) bool { return earlier.dir == t.dir }) {
			if output, err := exec.CommandContext(ctx, "go", "test", "-c", "-vet=off", "-o", binary, "./"+t.dir).CombinedOutput(); err != nil {
				return errors.Join(fmt.Errorf("build the tests of %s: %w\n%s", t.dir, err, output), group.Wait())
			}
		}
		group.Go(func() error {
			u, err := t.run(ctx, deadline, binary, "-test.v", "-test.run=^"+t.test+"$")
			mu.Lock()
			defer mu.Unlock()
			verdict := "ok"
			if err != nil {
				verdict, failures = "FAIL", append(failures, fmt.Errorf("%s in %s failed", t.test, t.dir))
				defer fmt.Printf("%s in %s: %v\n", t.test, t.dir, err)
			}
			for _, row := range t.rows {
				tried[row] = true
				fmt.Printf("%-4s %5d MiB %5d MiB %6.1fs %6.1fs  %s\n", verdict, u.peakMiB, t.capMiB, u.time.Seconds(), u.cpu.Seconds(), row)
			}
			return nil
		})
	}
	_ = group.Wait() // failures has them all
	fmt.Printf("%d of %d rows tried, in %d trials\n", len(tried), len(rows), len(trials))
	return errors.Join(failures...)
}

// usage is what a trial took, with the processes that it waited for. The peak is that of the largest.
type usage struct {
	peakMiB   int64
	time, cpu time.Duration
}

// run fails unless the command reports that the test has passed, which a skipped one has not.
func (t trial) run(ctx context.Context, deadline time.Duration, command ...string) (usage, error) {
	ctx, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	// The cap is on data, since Go reserves far more addresses than it uses.
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-c", `ulimit -d "$0" && exec "$@"`, strconv.Itoa(t.capMiB << 10)}, command...)...)
	var output bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = t.dir, &output, &output, time.Second
	// The collector aims lower than the cap, which also counts what it has given back.
	cmd.Env = append(os.Environ(), limittest.Env+"=1", fmt.Sprintf("GOMEMLIMIT=%dMiB", t.capMiB/2))
	start := time.Now()
	life, err := child.Start(cmd)
	if err != nil {
		return usage{}, err
	}
	<-life.Done()
	state := cmd.ProcessState
	u := usage{state.SysUsage().(*syscall.Rusage).Maxrss >> 10, time.Since(start), state.UserTime() + state.SystemTime()}
	switch {
	case ctx.Err() != nil:
		return u, fmt.Errorf("killed: %w\n%.4000s", ctx.Err(), &output)
	case !state.Success() || !strings.Contains(output.String(), "--- PASS: "+t.test+" "):
		return u, fmt.Errorf("it did not pass: %s\n%.4000s", state, &output)
	}
	return u, nil
}
