// Backends runs the two demo servers of the quickstart. Each answers every
// request with its name and what it was asked.
package main

import (
	"cmp"
	"fmt"
	"log"
	"net/http"
	"time"
)

func main() {
	failed := make(chan error)
	for name, address := range map[string]string{"web": "127.0.0.1:9001", "api": "127.0.0.1:9002"} {
		server := &http.Server{Addr: address, Handler: greet(name), ReadHeaderTimeout: 10 * time.Second}
		go func() { failed <- server.ListenAndServe() }()
	}
	log.Fatal(<-failed)
}

func greet(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprintf(w, "%s answers %s %s://%s%s\n", name, r.Method, cmp.Or(r.Header.Get("X-Forwarded-Proto"), "http"), r.Host, r.URL)
	}
}
