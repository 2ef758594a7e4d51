package benchmark

import (
	"fmt"
	"strings"

	"github.com/countersign/countersign/adjudicate"
	apinvoice "github.com/countersign/countersign/benchmark/ap_invoice"
	clinic "github.com/countersign/countersign/benchmark/clinic/model"
	"github.com/countersign/countersign/benchmark/internal/suite"
	o2crecon "github.com/countersign/countersign/benchmark/o2c_recon"
)

func benchmarks() []*suite.Benchmark {
	return []*suite.Benchmark{apinvoice.Benchmark(), o2crecon.Benchmark()}
}

// Models returns the reference model of each benchmark, for [adjudicate.Folder].
func Models() map[string]adjudicate.Model {
	models := map[string]adjudicate.Model{"clinic": clinic.Work}
	for _, b := range benchmarks() {
		models[b.Name] = b.Model
	}
	return models
}

func benchmarkNamed(name string) (*suite.Benchmark, error) {
	return pick("benchmark", name, benchmarks(), func(b *suite.Benchmark) string { return b.Name })
}

// pick finds a choice by its name, or says what the choices are.
func pick[T any](kind, name string, choices []T, nameOf func(T) string) (none T, err error) {
	var names []string
	for _, choice := range choices {
		if nameOf(choice) == name {
			return choice, nil
		}
		names = append(names, nameOf(choice))
	}
	return none, unfit("there is no %s %q; choose from %s", kind, name, strings.Join(names, ", "))
}

type optionsError struct{ error }

func (optionsError) Is(target error) bool { return target == ErrOptions }

func unfit(format string, args ...any) error { return optionsError{fmt.Errorf(format, args...)} }
