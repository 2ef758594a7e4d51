package report_test

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/metrics"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/internal/pagetest"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/report"
)

func BenchmarkSmallRun(b *testing.B) {
	folder := refunds(b, "1.00", "2.00", "3.00").open().finish(1, 3).close().folder
	for b.Loop() {
		require.NoError(b, report.Write(io.Discard, report.HTML, folder))
	}
}

const largeItems = 10_000

func largeRun(b *testing.B, writes int) *builder {
	run := refunds(b, slices.Repeat([]string{"10.01"}, largeItems)...).open()
	for item := 1; item <= largeItems; item++ {
		run.mark(journal.Started, item)
		for range writes {
			run.refund(item, write{})
		}
		run.mark(journal.Finished, item)
	}
	return run.close()
}

// BenchmarkLargeRun reports on 10,000 items of six writes each: 200,002 records.
func BenchmarkLargeRun(b *testing.B) {
	dir := b.TempDir()
	require.NoError(b, os.CopyFS(dir, largeRun(b, 6).folder))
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

// BenchmarkOpeningInChromium times a page of 10,000 items from its request to its first frame after loading.
func BenchmarkOpeningInChromium(b *testing.B) {
	browser := pagetest.Launch(b)
	for _, writes := range []int{3, 6} {
		b.Run(fmt.Sprintf("writes=%d", writes), func(b *testing.B) {
			page := largeRun(b, writes).report(report.HTML)
			address, tab := pagetest.Serve(b, map[string]string{"": page}), browser.Tab(b, 1280)
			for b.Loop() {
				tab.Go(address)
				tab.Await(`document.readyState == "complete"`)
				shown := tab.Number(`new Promise(done => requestAnimationFrame(() => setTimeout(() => done(document.querySelectorAll(".item").length))))`)
				require.Equal(b, largeItems, shown)
			}
			b.ReportMetric(float64(len(page))/1e6, "page-MB")
		})
	}
}
