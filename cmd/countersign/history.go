package main

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/cmd/countersign/internal/historyview"
	"github.com/countersign/countersign/internal/agefile"
	"github.com/countersign/countersign/runner"
)

func (a *app) historyCommand() *cobra.Command {
	var s site
	var query runner.HistoryQuery
	var since, until, format, identityFile, out string
	var write func(io.Writer, *runner.History) error
	command := &cobra.Command{
		Use:   "history --deployment D [--item KEY] [--since DATE] [--until DATE]",
		Short: "Show what every run did with an item, or in a period",
		Long:  "History lists each item that a run held, skipped, set aside or refused, and each decision, oldest first.",
		Args:  cobra.NoArgs,
	}
	find := s.with(a, func(ctx context.Context, _ []string) error {
		identities, err := agefile.LoadIdentities(identityFile)
		if err != nil {
			return err
		}
		history, err := s.runner.History(ctx, query, identities...)
		if err != nil {
			return err
		}
		if out == "" {
			if a.json {
				return a.emit(history)
			}
			return write(a.stdout, history)
		}
		if err := saveReport(out, len(identities) > 0, func(w io.Writer) error { return write(w, history) }); err != nil {
			return err
		}
		return a.answer(history, func() { a.printf("Wrote %s.\n", out) })
	})
	command.RunE = func(_ *cobra.Command, args []string) (err error) {
		if command.Flags().Changed("item") && strings.TrimSpace(query.Item) == "" {
			return usagef("--item is empty; give an item's key, or leave it out for all items")
		}
		if query.Since, query.Until, err = parsePeriod(since, until); err != nil {
			return err
		}
		if write, err = historyFormat(format, out); err != nil {
			return err
		}
		return find(command, args)
	}
	s.addFlag(command)
	flags := command.Flags()
	flags.StringVar(&query.Item, "item", "", "only the item with this `KEY`")
	flags.StringVar(&since, "since", "", "from this `DATE` on, such as 2026-03-01 (in UTC) or 2026-03-01T09:00:00+01:00")
	flags.StringVar(&until, "until", "", "up to and including this `DATE`")
	flags.StringVar(&format, "format", "", "the `FORMAT`: text, json, csv or html (default: by the ending of --out, or else text)")
	flags.StringVar(&identityFile, "identity", "", "an age identity `FILE`, to show encrypted values")
	flags.StringVar(&out, "out", "", "the `FILE` to write (default: standard output)")
	return command
}

// parsePeriod returns the period's first instant, and the one after its last.
func parsePeriod(since, until string) (from, to time.Time, err error) {
	parse := func(flag, text string) (start, end time.Time, err error) {
		if text == "" {
			return start, end, nil
		}
		if start, err = time.Parse(time.DateOnly, text); err == nil {
			return start, start.AddDate(0, 0, 1), nil
		}
		if start, err = time.Parse(time.RFC3339, text); err == nil {
			return start.UTC(), start.UTC().Truncate(time.Second).Add(time.Second), nil
		}
		return start, end, usagef("--%s cannot be %q; write a day as 2026-03-31, or a time as 2026-03-31T17:00:00+02:00", flag, text)
	}
	if from, _, err = parse("since", since); err != nil {
		return from, to, err
	}
	if _, to, err = parse("until", until); err == nil && until != "" && !from.Before(to) {
		err = usagef("--since %s is after --until %s; swap them", since, until)
	}
	return from, to, err
}

func historyFormat(name, out string) (func(io.Writer, *runner.History) error, error) {
	writers := map[string]func(io.Writer, *runner.History) error{
		"text": historyview.Text, "json": writeHistoryJSON, "csv": historyview.CSV, "html": historyview.HTML,
	}
	byEnding := map[string]string{"": "text", ".txt": "text", ".json": "json", ".csv": "csv", ".html": "html", ".htm": "html"}
	if write := writers[cmp.Or(name, byEnding[strings.ToLower(filepath.Ext(out))])]; write != nil {
		return write, nil
	}
	if name == "" {
		return nil, usagef("history writes no %s file; end --out in .txt, .json, .csv or .html, or give --format", filepath.Ext(out))
	}
	return nil, usagef("--format cannot be %q; choose text, json, csv or html", name)
}

func writeHistoryJSON(w io.Writer, history *runner.History) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(history)
}
