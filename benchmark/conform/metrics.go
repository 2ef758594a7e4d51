package conform

import (
	"math"
	"slices"
)

// Metrics are computed from case records alone. One that no operation bears on is nil.
type Metrics map[string]*float64

// A sample is an operation, with what its case says about it.
type sample struct {
	Operation
	probe bool
	// passed is set if the call succeeded and the target's record bore it out.
	passed bool
}

type test func(sample) bool

func of(kinds ...Kind) test { return func(s sample) bool { return slices.Contains(kinds, s.Kind) } }

func both(a, b test) test { return func(s sample) bool { return a(s) && b(s) } }

func measure(records []Record) Metrics {
	var samples []sample
	var probes []float64
	for _, r := range records {
		for _, op := range r.Operations {
			samples = append(samples, sample{op, r.Probe, op.OK && r.Status != Fail})
		}
		if r.Probe && r.Status != Skip {
			probes = append(probes, oneIf(r.Status == Pass))
		}
	}
	average := func(among test, value func(sample) float64) *float64 {
		var values []float64
		for _, s := range samples {
			if among(s) {
				values = append(values, value(s))
			}
		}
		return mean(values)
	}
	ratio := func(among, holds test) *float64 {
		return average(among, func(s sample) float64 { return oneIf(holds(s)) })
	}
	latency := func(kinds ...Kind) *float64 {
		return average(of(kinds...), func(s sample) float64 { return s.LatencyMS })
	}
	var (
		observing      = of(Navigation, Targeting, Capture)
		core      test = func(s sample) bool { return !s.probe }
		probing   test = func(s sample) bool { return s.probe }
		treeOnly  test = func(s sample) bool { return !s.Image }
		pixels    test = func(s sample) bool { return s.Image }
		byRef     test = func(s sample) bool { return s.ByRef }
		passed    test = func(s sample) bool { return s.passed }
		watched   test = func(s sample) bool { return s.Stealth != nil }
		stealthy  test = func(s sample) bool { return *s.Stealth }
	)
	return Metrics{
		"axOnlyRatio":             ratio(observing, treeOnly),
		"visionFallbackRatio":     ratio(observing, pixels),
		"coreAxOnlyRatio":         ratio(both(observing, core), treeOnly),
		"coreVisionFallbackRatio": ratio(both(observing, core), pixels),
		"navigationAxOnlyRatio":   ratio(of(Navigation), treeOnly),
		"targetingAxOnlyRatio":    ratio(of(Targeting), treeOnly),
		"axExecutionRatio":        ratio(of(Targeting), byRef),
		"stealthCompatibleRatio":  ratio(watched, stealthy),
		"primitivePassRatio":      ratio(of(Primitive), passed),
		"batchPassRatio":          ratio(of(Batch), passed),
		"capabilityPassRatio":     mean(probes),
		"capabilityStealthRatio":  ratio(both(watched, probing), stealthy),
		"avgLatencyMs":            latency(Navigation, Targeting, Primitive, Batch, Capture),
		"avgNavigationLatencyMs":  latency(Navigation),
		"avgTargetingLatencyMs":   latency(Targeting),
		"avgPrimitiveLatencyMs":   latency(Primitive),
		"avgBatchLatencyMs":       latency(Batch),
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func mean(values []float64) *float64 {
	if len(values) == 0 {
		return nil
	}
	var sum float64
	for _, v := range values {
		sum += v
	}
	return new(math.Round(sum/float64(len(values))*1e4) / 1e4)
}
