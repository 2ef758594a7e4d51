package main

import (
	"context"
	"os"

	"github.com/shopspring/decimal"
	"github.com/spf13/cobra"

	"github.com/countersign/countersign/benchmark"
	"github.com/countersign/countersign/benchmark/clinic"
)

// agentFlags configure the clinic's agent arm, and do nothing without it.
type agentFlags struct{ clinic.Agent }

func (f *agentFlags) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.Model, "model", "", "clinic's agent arm: the Anthropic model")
	flags.TextVar(&f.InputPrice, "input-price", decimal.Zero, "clinic's agent arm: `DOLLARS` for a million input tokens")
	flags.TextVar(&f.OutputPrice, "output-price", decimal.Zero, "clinic's agent arm: `DOLLARS` for a million output tokens")
	flags.TextVar(&f.Cap, "spend-cap", decimal.NewFromInt(5), "clinic's agent arm: the most `DOLLARS` that all its runs may cost")
}

func (f agentFlags) measureClinic(ctx context.Context, o benchmark.Options) (*benchmark.Results, error) {
	f.APIKey, f.BaseURL = os.Getenv("ANTHROPIC_API_KEY"), os.Getenv("ANTHROPIC_BASE_URL")
	return clinic.Measure(ctx, o, f.Agent)
}
