package benchmark

import "testing"

// These are for profiling. The figures in the docs come from the bench command.

func measureRepeatedly(b *testing.B, o Options) {
	b.Helper()
	for b.Loop() {
		if _, err := Measure(b.Context(), o); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkMatrix(b *testing.B) { measureRepeatedly(b, Options{Out: b.TempDir()}) }

func BenchmarkSweepSample(b *testing.B) { measureRepeatedly(b, Options{Sweep: true, Sample: 30}) }

func BenchmarkThousandItems(b *testing.B) {
	measureRepeatedly(b, Options{Scale: 1000, Arms: []string{Governed}})
}
