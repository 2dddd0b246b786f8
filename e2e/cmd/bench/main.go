// Command bench measures Platen, and any other ingress controller, on the rig.
//
//	make bench BENCH="-routes 100 -parts changes -samples 5 -idle 1s"
//
// It writes results.json, results.md and latency.svg. docs/performance.md has the
// method, and -help the flags. -profile costs the figures a little.
//
// The file of -controllers is a JSON list:
//
//	[{"name": "other", "address": "127.0.0.1:8080", "command": "exec /opt/other/start.sh"}]
//
// sh runs the command inside the rig's network, with KUBECONFIG, kubectl,
// NODE_ADDRESS and an empty STATE_DIR. It must start the controller and its proxy,
// serve Ingresses of class $INGRESS_CLASS on the address, creating that IngressClass
// if it needs one, and stay in the foreground until SIGTERM. Its processes named
// haproxy count as the proxy, and all others as the controller.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/platen-ingress/platen/e2e/rig"
)

// settings are the flags, which the results repeat.
type settings struct {
	Routes, FileRoutes sizes
	Parts              string
	Samples            int
	Gap, ReloadGap     time.Duration
	Idle, Churn        time.Duration
	ChurnRate          int
	HTTPRoutes         int
	HTTPRouteGap       time.Duration
	HAProxy            string
	Webhook            bool

	platen                    bool
	controllers, out, profile string
	helm                      []string
}

var allParts = []string{"changes", "restart", "churn", "files", "httproutes"}

func (s *settings) wants(part string) bool { return slices.Contains(strings.Split(s.Parts, ","), part) }

func parseFlags() (*settings, error) {
	s := &settings{Routes: sizes{100, 1000, 5000}, FileRoutes: sizes{5000, 50000}}
	flag.Var(&s.Routes, "routes", "numbers of routes in the cluster")
	flag.Var(&s.FileRoutes, "file-routes", "numbers of routes that platen serve reads from files")
	flag.StringVar(&s.Parts, "parts", strings.Join(allParts, ","), "what to measure")
	flag.IntVar(&s.Samples, "samples", 20, "changes of each kind")
	flag.DurationVar(&s.Gap, "gap", time.Second, "quiet time between changes")
	flag.DurationVar(&s.ReloadGap, "reload-gap", 6*time.Second, "quiet time after a change that reloaded, as controllers space their reloads")
	flag.DurationVar(&s.Idle, "idle", 15*time.Second, "quiet time before idle memory is read")
	flag.DurationVar(&s.Churn, "churn", 5*time.Minute, "length of the churn, which runs at the largest size")
	flag.IntVar(&s.ChurnRate, "churn-rate", 100, "endpoint changes a second during the churn")
	flag.IntVar(&s.HTTPRoutes, "httproutes", 3000, "number of HTTPRoutes that are added one by one")
	flag.DurationVar(&s.HTTPRouteGap, "httproute-gap", 100*time.Millisecond, "quiet time between an HTTPRoute's status and the next one")
	flag.StringVar(&s.HAProxy, "haproxy", "3.4", "HAProxy series for Platen")
	flag.BoolVar(&s.Webhook, "webhook", false, "install Platen's admission webhook, whose time then counts in each write of an Ingress")
	flag.BoolVar(&s.platen, "platen", true, "measure Platen")
	flag.StringVar(&s.controllers, "controllers", "", "JSON `file` that lists other controllers to measure")
	flag.StringVar(&s.out, "out", "bench-results", "`folder` for results.json, results.md and latency.svg")
	flag.StringVar(&s.profile, "profile", "", "`folder` for profiles of Platen's heap when idle, and of its CPU during changes and churn")
	flag.Func("set", "a `key=value` for Platen's chart; repeatable", func(v string) error {
		s.helm = append(s.helm, "--set", v)
		return nil
	})
	flag.Parse()
	for part := range strings.SplitSeq(s.Parts, ",") {
		if !slices.Contains(allParts, part) {
			return nil, fmt.Errorf("-parts: %q is none of %s", part, strings.Join(allParts, ", "))
		}
	}
	if s.Samples < 1 || s.ChurnRate < 1 || s.HTTPRoutes < 1 || s.Churn < time.Second || flag.NArg() > 0 {
		return nil, errors.New("-samples, -churn-rate and -httproutes must be positive, -churn a second or more, and nothing may follow the flags")
	}
	return s, nil
}

// sizes is a flag that holds ascending numbers.
type sizes []int

func (s *sizes) String() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint([]int(*s)), "[]"), " ", ",")
}

func (s *sizes) Set(list string) error {
	*s = nil
	for word := range strings.SplitSeq(list, ",") {
		n, err := strconv.Atoi(word)
		if err != nil || n < 1 {
			return fmt.Errorf("%q is not a positive number", word)
		}
		*s = append(*s, n)
	}
	slices.Sort(*s)
	return nil
}

func main() {
	log.SetFlags(log.Ltime)
	if err := run(); err != nil {
		log.Fatalln("bench:", err)
	}
}

func run() error {
	// The rig also starts this executable as each container, with the container's arguments.
	if err := rig.Isolate(rig.Platen); err != nil {
		return err
	}
	s, err := parseFlags()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	stopBackend, err := startBackend()
	if err != nil {
		return err
	}
	defer stopBackend()

	b := &bench{settings: s, results: newResults(s)}
	if s.wants("changes") || s.wants("restart") || s.wants("churn") {
		err = b.onCluster(ctx)
	}
	if err == nil && s.wants("files") && s.platen {
		err = b.fromFiles(ctx)
	}
	if err == nil && s.wants("httproutes") && s.platen {
		err = b.addHTTPRoutes(ctx)
	}
	// What was measured before a failure is still worth having.
	fmt.Print(b.results.markdown())
	return errors.Join(err, b.results.save(s.out))
}
