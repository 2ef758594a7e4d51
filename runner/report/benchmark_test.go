package report_test

import (
	"io"
	"os"
	"runtime"
	"runtime/metrics"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/report"
)

func BenchmarkSmallRun(b *testing.B) {
	folder := refunds(b, "1.00", "2.00", "3.00").open().finish(1, 3).close().folder
	for b.Loop() {
		require.NoError(b, report.Write(io.Discard, report.HTML, folder))
	}
}

// BenchmarkLargeRun reports on 10,000 items of six writes each: 200,002 records.
func BenchmarkLargeRun(b *testing.B) {
	const items = 10_000
	run := refunds(b, slices.Repeat([]string{"10.01"}, items)...).open()
	for item := 1; item <= items; item++ {
		run.mark(journal.Started, item)
		for range 6 {
			run.refund(item, write{})
		}
		run.mark(journal.Finished, item)
	}
	dir := b.TempDir()
	require.NoError(b, os.CopyFS(dir, run.close().folder))
	for _, format := range formats() {
		b.Run(string(format), func(b *testing.B) {
			runtime.GC()
			done, peak := make(chan struct{}), make(chan uint64)
			go watchHeap(done, peak)
			for b.Loop() {
				require.NoError(b, report.Write(io.Discard, format, os.DirFS(dir)))
			}
			close(done)
			b.ReportMetric(float64(<-peak)/1e6, "peak-heap-MB")
		})
	}
}

func watchHeap(done <-chan struct{}, peak chan<- uint64) {
	sample, most := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}, uint64(0)
	for tick := time.Tick(5 * time.Millisecond); ; {
		select {
		case <-done:
			peak <- most
			return
		case <-tick:
			metrics.Read(sample)
			most = max(most, sample[0].Value.Uint64())
		}
	}
}
