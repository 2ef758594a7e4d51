package fleet

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/runtype"
)

// A monitor is what a worker tells its operator: logs, metrics and health.
type monitor struct {
	log      *slog.Logger
	registry *prometheus.Registry

	items, runs      *prometheus.CounterVec
	writes, failures prometheus.Counter
	running          prometheus.Gauge
	duration         prometheus.Histogram
}

func newMonitor(log *slog.Logger) *monitor {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	f := promauto.With(registry)
	m := &monitor{
		log: log, registry: registry,
		items:    f.NewCounterVec(prometheus.CounterOpts{Name: "countersign_items_total", Help: "Items that left this worker, by how."}, []string{"end"}),
		runs:     f.NewCounterVec(prometheus.CounterOpts{Name: "countersign_runs_total", Help: "Runs that this worker closed, by outcome."}, []string{"outcome"}),
		writes:   f.NewCounter(prometheus.CounterOpts{Name: "countersign_writes_total", Help: "Intents that this worker journaled."}),
		failures: f.NewCounter(prometheus.CounterOpts{Name: "countersign_job_failures_total", Help: "Jobs that this worker refused or could not do."}),
		running:  f.NewGauge(prometheus.GaugeOpts{Name: "countersign_items_running", Help: "Items that this worker is at."}),
		duration: f.NewHistogram(prometheus.HistogramOpts{Name: "countersign_item_seconds", Help: "Time spent on an item.",
			Buckets: prometheus.ExponentialBuckets(0.01, 3, 11)}),
	}
	// An alert on an increase misses the first one unless the series starts at zero.
	for _, end := range []string{"finished", "stopped", "lost"} {
		m.items.WithLabelValues(end)
	}
	m.runs.WithLabelValues(string(journal.ReconciliationRequired))
	return m
}

func (m *monitor) journaled(e runtype.Event) {
	switch journal.Kind(e.Kind) {
	case journal.Joined:
		m.log.Info("run joined", "run", e.Run)
	case journal.Intent:
		m.writes.Inc()
	case journal.Finished:
		if e.Number > 0 {
			m.items.WithLabelValues(e.Kind).Inc()
		}
		m.log.Info("item finished", "run", e.Run, "item", e.Item)
	case journal.Stopped:
		m.items.WithLabelValues(e.Kind).Inc()
		m.log.Warn("item stopped", "run", e.Run, "item", e.Item, "reason", e.Reason)
	}
}

func (m *monitor) working() (done func()) {
	m.running.Inc()
	timer := prometheus.NewTimer(m.duration)
	return func() {
		timer.ObserveDuration()
		m.running.Dec()
	}
}

func (m *monitor) lost(run string, item int) {
	m.items.WithLabelValues("lost").Inc()
	m.log.Warn("item lost to another process", "run", run, "number", item)
}

func (m *monitor) failed(run string, err error) {
	m.failures.Inc()
	m.log.Error("job failed", "run", run, "error", err.Error())
}

func (m *monitor) ended(r *journal.Result) {
	m.runs.WithLabelValues(string(r.Outcome)).Inc()
	m.log.Info("run ended", "run", r.Run, "outcome", r.Outcome, "reason", r.Reason)
}

// serve answers /healthz and /metrics, if listen is not empty. The worker is
// healthy until ctx ends, whenever it can reach the store.
func (m *monitor) serve(ctx context.Context, listen string, ping func(context.Context) error) (address string, stop func(), err error) {
	if listen == "" {
		return "", func() {}, nil
	}
	if !strings.Contains(listen, ":") {
		listen = ":" + listen
	}
	host, port, err := net.SplitHostPort(listen)
	var listener net.Listener
	if err == nil {
		listener, err = net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	}
	if err != nil {
		return "", nil, fmt.Errorf("serve health and metrics: %w; give a free port, or host:port", err)
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, r *http.Request) {
		brief, cancel := context.WithTimeout(r.Context(), 3*time.Second)
		defer cancel()
		switch {
		case ctx.Err() != nil:
			http.Error(w, "stopping", http.StatusServiceUnavailable)
		case ping(brief) != nil:
			http.Error(w, "the store is unreachable", http.StatusServiceUnavailable)
		default:
			fmt.Fprintln(w, "ok")
		}
	})
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // it ends only when stopped
	return listener.Addr().String(), func() { _ = server.Close() }, nil
}

// warningsOnly keeps River's routine messages out of the log.
type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}
