package node

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"strconv"
	"time"
)

const (
	// Profiles sample one in so many waits for a mutex, and one wait for each such time spent blocked.
	mutexSampleEvery  = 10
	blockSampleEvery  = time.Millisecond
	maxProfileSeconds = 3600
)

// profiles does without net/http/pprof, whose import would add its routes to the default mux of every
// program that imports klammtest. Sampling is the whole process's, so it goes on after the node has stopped.
func profiles() http.Handler {
	runtime.SetMutexProfileFraction(mutexSampleEvery)
	runtime.SetBlockProfileRate(int(blockSampleEvery))
	mux := http.NewServeMux()
	mux.HandleFunc("GET /debug/pprof/{$}", listProfiles)
	mux.HandleFunc("GET /debug/pprof/{name}", writeProfile)
	mux.HandleFunc("GET /debug/pprof/profile", recordFor("30", pprof.StartCPUProfile, pprof.StopCPUProfile))
	mux.HandleFunc("GET /debug/pprof/trace", recordFor("1", trace.Start, trace.Stop))
	return mux
}

func listProfiles(w http.ResponseWriter, _ *http.Request) {
	list := "profile?seconds=N\ntrace?seconds=N\n"
	for _, p := range pprof.Profiles() {
		list += p.Name() + "\n"
	}
	_, _ = io.WriteString(w, list) // A caller that has left needs no answer.
}

func writeProfile(w http.ResponseWriter, r *http.Request) {
	profile := pprof.Lookup(r.PathValue("name"))
	debug, err := strconv.Atoi(cmp.Or(r.FormValue("debug"), "0"))
	switch {
	case profile == nil:
		http.Error(w, "there is no such profile; /debug/pprof/ lists them", http.StatusNotFound)
	case err != nil || r.FormValue("seconds") != "":
		http.Error(w, "this profile takes only debug=N and gc=1; for a difference, take two and use pprof's -base", http.StatusBadRequest)
	default:
		if r.FormValue("gc") == "1" {
			runtime.GC()
		}
		_ = profile.WriteTo(w, debug) // It fails only if the caller has left.
	}
}

// recordFor serves a recording that lasts as many seconds as the caller asks for.
func recordFor(defaultSeconds string, start func(io.Writer) error, stop func()) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		seconds, err := strconv.Atoi(cmp.Or(r.FormValue("seconds"), defaultSeconds))
		if err != nil || seconds < 1 || seconds > maxProfileSeconds {
			http.Error(w, fmt.Sprintf("seconds must be from 1 to %d", maxProfileSeconds), http.StatusBadRequest)
			return
		}
		span := time.Duration(seconds) * time.Second
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(span + httpTimeout)) // It fails only on a closed connection.
		w.Header().Set("Content-Type", "application/octet-stream")
		if err := start(w); err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
			return
		}
		defer stop()
		select {
		case <-time.After(span):
		case <-r.Context().Done():
		}
	}
}
