//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/fixtures"
	"github.com/countersign/countersign/internal/pgtest"
	"github.com/countersign/countersign/runner"
)

// Much of this test is a wait for River's rescuer, which looks every 30 seconds.
func TestFleetSurvivesAKillAFreezeAndARestart(t *testing.T) {
	t.Parallel()
	f := newFleetSite(t, pgtest.Start(t), fleetSetup{items: 1000})
	start := func() *workerProcess { return f.startWorker("--rescue-after", "10s") }
	killed, frozen, healthy := start(), start(), start()
	f.submit(0)
	f.await("progress", func() bool { return f.door.passed.Load() > 100 })

	// Each worker is caught between its intent and the answer. The killed one's
	// write is lost on the way; the frozen one's lands.
	f.door.shut()
	f.awaitHeld(3)
	killed.signal(syscall.SIGKILL)
	frozen.signal(syscall.SIGSTOP)
	f.awaitHeld(2)
	f.door.open()
	replacement := start()

	f.await("progress", func() bool {
		return f.door.passed.Load() > 200 || strings.Contains(healthy.logged()+replacement.logged(), "item stopped")
	})
	f.server.Restart(t)

	// The run cannot end before both items are rescued.
	result := ask[runner.Result](f, exitInDoubt, "status", "--watch")
	arrived := f.door.passed.Load()
	frozen.signal(syscall.SIGCONT)
	frozen.awaitLog("item lost")
	for _, w := range []*workerProcess{frozen, healthy, replacement} {
		w.stop()
	}
	assert.Equal(t, arrived, f.door.passed.Load(), "the woken worker sends nothing")
	assert.Equal(t, 1, result.Doubts, "only the lost write is in doubt")

	doubts := ask[runner.Doubts](f, exitInDoubt, "reconcile").Doubts
	require.Len(t, doubts, 1)
	ask[runner.Doubts](f, 0, "reconcile", "--resend", doubts[0].ID, "--reason", "it never arrived", "--key", "approver.key")
	result = ask[runner.Result](f, 0, "resume", "--out", "out", "--parallel", "4")
	require.Len(t, result.Items, 1000)
	for _, item := range result.Items {
		require.Equal(t, runner.Verified, item.Outcome, item.Key)
	}
	f.judge()
}

func TestFleet(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	for name, test := range map[string]func(*testing.T, *pgtest.Server){
		"healthy": fleetHealthy, "cancel": fleetCancel, "doubt": fleetDoubt, "lock keys": fleetLockKeys,
		"redelivery": fleetRedelivery, "tampered store": fleetTamperedStore,
	} {
		t.Run(name, func(t *testing.T) { test(t, server) })
	}
}

func fetch(t *testing.T, url string) string {
	response, err := http.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(body)
}

func fleetHealthy(t *testing.T, server *pgtest.Server) {
	f := newFleetSite(t, server, fleetSetup{items: 20})
	otherTier := f.startWorker("--tier", "desktop")
	f.submit(0)
	f.submit(exitRejected)
	assert.Equal(t, 20, query[int](f, "SELECT count(*) FROM countersign.river_job"))
	status := ask[runner.Status](f, 0, "status")
	assert.Equal(t, []any{"submitted", 20, 0}, []any{status.State, status.Waiting, status.Workers})

	f.door.shut()
	leaving, staying := f.startWorker(), f.startWorker("--parallel", "3", "--tier", "api,gui", "--listen", "0")
	f.awaitHeld(4)
	assert.Len(t, ask[runner.Status](f, 0, "status").Running, 4)
	address := regexp.MustCompile(`"listen":"(127\.0\.0\.1:\d+)"`).FindStringSubmatch(staying.logged())
	require.NotNil(t, address)
	assert.Equal(t, "ok\n", fetch(t, "http://"+address[1]+"/healthz"))
	assert.Contains(t, fetch(t, "http://"+address[1]+"/metrics"), "countersign_items_running 3\n")

	leaving.signal(syscall.SIGTERM)
	leaving.awaitLog("worker stopping")
	f.door.open()
	require.NoError(t, leaving.Wait())
	assert.Contains(t, leaving.logged(), "item finished", "a worker that is told to stop finishes its item")

	ask[runner.Result](f, 0, "status", "--watch", "--out", "out")
	f.judge()
	journal, err := os.ReadFile(f.path("out", "journal.jsonl"))
	require.NoError(t, err)
	assert.Equal(t, 1, strings.Count(string(journal), `"kind":"closed"`))
	staying.stop()
	otherTier.stop()
	assert.NotContains(t, otherTier.logged(), f.run)
}

func fleetCancel(t *testing.T, server *pgtest.Server) {
	f := newFleetSite(t, server, fleetSetup{items: 10})
	f.submit(0)
	assert.Equal(t, runner.Canceled, ask[runner.Status](f, 0, "cancel").Outcome, "with no worker, cancel closes the run")

	// That freed the keys, so the same items can be authorized again.
	f.exits(0, append([]string{"authorize", "--key", "approver.key", "--out", "auth"}, f.job...)...)
	f.submit(0)
	f.door.shut()
	worker := f.startWorker("--parallel", "2")
	f.awaitHeld(2)
	assert.False(t, ask[runner.Status](f, 0, "cancel").Over())
	f.door.open()
	result := ask[runner.Result](f, exitStopped, "status", "--watch")
	assert.Equal(t, []any{runner.PartiallyCompleted, 2, 2}, []any{result.Outcome, result.Writes, result.Confirmed})

	ask[runner.Result](f, 0, "resume", "--out", "out")
	worker.stop()
	f.judge()
}

func fleetDoubt(t *testing.T, server *pgtest.Server) {
	source, err := fixtures.GenerateReceivables(1, 10)
	require.NoError(t, err)
	first := source.Orders[slices.IndexFunc(source.Orders, func(o fixtures.Order) bool { return o.Exported })].ID
	f := newFleetSite(t, server, fleetSetup{items: 60, options: fixtures.Options{
		Faults: []fixtures.Fault{{Class: fixtures.OtherTable, Table: "orders", At: fixtures.WriteID("result:" + first)}},
	}})
	f.startWorker()
	f.startWorker()
	f.submit(0)
	result := ask[runner.Result](f, exitInDoubt, "status", "--watch", "--out", "out")
	assert.Equal(t, runner.NotStarted, result.Items[59].Outcome)
	journal, err := os.ReadFile(f.path("out", "journal.jsonl"))
	require.NoError(t, err)
	_, afterDoubt, found := strings.Cut(string(journal), `"unexplained":1`)
	require.True(t, found)
	assert.NotContains(t, afterDoubt, `"kind":"intent"`)
}

func fleetLockKeys(t *testing.T, server *pgtest.Server) {
	f := newFleetSite(t, server, fleetSetup{items: 12, lock: "${item.disposition}"})
	f.startWorker("--parallel", "3", "--rescue-after", "1m")
	f.startWorker("--parallel", "3", "--rescue-after", "1m")
	f.submit(0)
	ask[runner.Result](f, 0, "status", "--watch", "--out", "out")
	f.judge()

	journal, err := os.ReadFile(f.path("out", "journal.jsonl"))
	require.NoError(t, err)
	holders := map[string]string{}
	entries := regexp.MustCompile(`"kind":"(started|finished)","sender":"\w+","item":(\d+)(?:,"lock":"(\w+)")?`).FindAllStringSubmatch(string(journal), -1)
	require.Len(t, entries, 24)
	for _, e := range entries {
		if kind, item, lock := e[1], e[2], e[3]; kind == "started" {
			assert.NotContains(t, slices.Collect(maps.Values(holders)), lock, "item %s", item)
			holders[item] = lock
		} else {
			delete(holders, item)
		}
	}
}

// fleetRedelivery does what River's rescuer would, to a job whose write is in flight.
func fleetRedelivery(t *testing.T, server *pgtest.Server) {
	f := newFleetSite(t, server, fleetSetup{items: 1})
	redeliver := func() {
		f.server.Exec(t, f.database, "UPDATE countersign.river_job SET state = 'available', scheduled_at = now(), finalized_at = NULL")
	}
	f.door.shut()
	first := f.startWorker("--parallel", "2")
	f.submit(0)
	f.awaitHeld(1)

	redeliver()
	f.await("the worker to turn down its own item", func() bool {
		return query[bool](f, "SELECT metadata ? 'snoozes' FROM countersign.river_job")
	})
	first.signal(syscall.SIGSTOP)
	second := f.startWorker()
	redeliver()
	ask[runner.Result](f, exitInDoubt, "status", "--watch")

	// The write may still land, so it cannot be sent again while its sender lives.
	doubt := ask[runner.Doubts](f, exitInDoubt, "reconcile").Doubts[0]
	refusal := ask[struct{ Error string }](f, exitRejected, "reconcile", "--resend", doubt.ID, "--reason", "impatience", "--key", "approver.key")
	assert.Contains(t, refusal.Error, "may yet send it")

	f.door.open()
	first.signal(syscall.SIGCONT)
	first.awaitLog("item lost")
	first.stop()
	second.stop()
	assert.Zero(t, ask[runner.Result](f, 0, "resume", "--out", "out").Decisions)
	f.judge()
}

func fleetTamperedStore(t *testing.T, server *pgtest.Server) {
	f := newFleetSite(t, server, fleetSetup{items: 2})
	f.submit(0)
	f.exits(0, "keygen", "stranger")
	f.exits(0, "seal", "flow", "--key", "stranger.key", "--out", "forged")
	forged, err := os.ReadFile(f.path("forged"))
	require.NoError(t, err)
	server.Exec(t, f.database, "UPDATE countersign.blobs SET data = $1 WHERE name = 'bundle.json'", forged)

	worker := f.startWorker()
	worker.awaitLog("job failed")
	worker.stop()
	assert.Contains(t, worker.logged(), "trust.sealers")
	assert.Zero(t, f.door.passed.Load())
}

// BenchmarkFleet compares one worker process with eight, against applications that
// take 50 ms over a write. It times a run from its submission to its closing audit.
func BenchmarkFleet(b *testing.B) {
	server := pgtest.Start(b, "fsync=on")
	writesPerSecond := func(workers int) float64 {
		f := newFleetSite(b, server, fleetSetup{items: 400, options: fixtures.Options{Latency: 50 * time.Millisecond}})
		for range workers {
			defer f.startWorker().stop()
		}
		f.submit(0)
		result := ask[runner.Result](f, 0, "status", "--watch", "--out", "out")
		f.judge()
		listed := struct{ Runs []runner.Summary }{}
		require.NoError(b, json.Unmarshal(f.exits(0, "runs", "--deployment", "deployment.yaml", "--json"), &listed))
		rate := float64(result.Writes) / listed.Runs[0].Updated.Sub(listed.Runs[0].Started).Seconds()
		b.ReportMetric(rate, fmt.Sprint("writes/s@", workers))
		return rate
	}
	for b.Loop() {
		b.ReportMetric(writesPerSecond(8)/writesPerSecond(1), "speed-up")
	}
}
