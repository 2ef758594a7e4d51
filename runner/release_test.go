package runner_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/pgtest"
	"github.com/countersign/countersign/internal/testenv"
	"github.com/countersign/countersign/runner"
)

// A releaseCase is one run on the items A and B, begun by the release and taken over by today's code.
type releaseCase struct {
	name       string
	nextItem   bool
	deployment string // more settings
	// faults strike the first of each call.
	faults map[string]bankFault
	// before is what the release does, and outcome is what it leaves the run in.
	before  func(*releaseSite)
	outcome runner.Outcome
	// freed is set if the run holds no key.
	freed bool
	after func(*releaseSite, *runner.Runner)
}

func releaseCases() []releaseCase {
	type faults = map[string]bankFault
	refusal, phantom := bankFault{status: 422}, bankFault{}
	exits := func(code int) func(*releaseSite) { return func(s *releaseSite) { s.releaseRun(code) } }
	resumes := func(calls string) func(*releaseSite, *runner.Runner) {
		return func(s *releaseSite, r *runner.Runner) { s.resumes(r, runner.Verified, calls) }
	}
	return []releaseCase{{
		name: "verified", before: exits(0), outcome: runner.Verified, after: (*releaseSite).skipsWhatIsDone,
	}, {
		name: "stopped", faults: faults{"pay B": refusal}, before: exits(4), outcome: runner.PartiallyCompleted,
		after: func(s *releaseSite, r *runner.Runner) {
			s.resumes(r, runner.Verified, "pay B, close")
			s.skipsWhatIsDone(r)
		},
	}, {
		name: "encrypted", deployment: "encryption: {identity: ../runner.age}\nmask: [db.accounts.owner]\n",
		faults: faults{"pay B": refusal}, before: exits(4), outcome: runner.PartiallyCompleted, after: resumes("pay B, close"),
	}, {
		name: "changed-while-stopped", faults: faults{"pay B": refusal}, before: exits(4), outcome: runner.PartiallyCompleted,
		after: func(s *releaseSite, r *runner.Runner) {
			// Only the release's own snapshot can show this change.
			s.exec(`UPDATE accounts SET owner = 'Eve' WHERE number = '002'`)
			s.resumes(r, runner.ReconciliationRequired, "")
			s.decides(r, gate.Accept)
			s.resumes(r, runner.Verified, "pay B, close")
		},
	}, {
		name: "killed-after-the-commit", faults: faults{"book B": {commits: 1, kills: true}},
		before: exits(exitKilled), outcome: runner.ReconciliationRequired, after: resumes("pay B, close"),
	}, {
		name: "killed-before-the-commit", faults: faults{"book B": {kills: true}},
		before: exits(exitKilled), outcome: runner.ReconciliationRequired,
		after: func(s *releaseSite, r *runner.Runner) {
			s.resumes(r, runner.ReconciliationRequired, "")
			s.decides(r, gate.Resend)
			s.resumes(r, runner.Verified, "book B, pay B, close")
		},
	}, {
		name: "decided", faults: faults{"pay A": phantom},
		before:  func(s *releaseSite) { s.releaseRun(5); s.releaseDecide("--resend=all") },
		outcome: runner.ReconciliationRequired, after: resumes("pay A, book B, pay B, close"),
	}, {
		name: "duplicate-accepted", faults: faults{"close": {commits: 2}},
		before: func(s *releaseSite) {
			s.releaseRun(5)
			s.releaseDecide("--accept=all")
			s.releaseInto(0, "resume", s.run)
		},
		outcome: runner.Verified,
	}, {
		name: "refused-write-landed", faults: faults{"book A": refusal},
		before: func(s *releaseSite) {
			s.releaseRun(4)
			s.exec(`INSERT INTO transfers (ref, amount, period, state) VALUES ('A', 12.5, '2026-01', 'booked')`)
			s.releaseInto(5, "resume", s.run)
			s.releaseDecide("--accept=all")
			s.releaseInto(4, "resume", s.run)
		},
		outcome: runner.HaltedBeforeEffect, freed: true,
	}, {
		name: "rolled-back", faults: faults{"pay A": refusal},
		before:  func(s *releaseSite) { s.releaseRun(4); s.releaseInto(4, "rollback", s.run) },
		outcome: runner.RolledBack,
	}, {
		// The batch was closed without A, which the resume then finished.
		name: "closed-too-soon", nextItem: true, faults: faults{"book A": refusal},
		before: func(s *releaseSite) {
			require.Equal(s, "book A, book B, pay B, close", s.sentBy(func() { s.releaseRun(4) }))
			require.Equal(s, "book A, pay A", s.sentBy(func() { s.releaseInto(0, "resume", s.run) }))
		},
		outcome: runner.Verified,
	}, {
		// The second run is refused, because the first has used the authorization.
		name: "refused", faults: faults{"book A": refusal},
		before: func(s *releaseSite) {
			s.releaseRun(4)
			s.releaseRun(3)
			s.releaseAuthorize("unused-auth")
		},
		outcome: runner.RejectedPolicy, freed: true,
		after: func(s *releaseSite, r *runner.Runner) {
			request := s.request(r)
			request.Authorization = []byte(s.read(s.path("unused-auth")))
			s.runs(r, request, runner.Verified, "book A, pay A, book B, pay B, close")
		},
	}}
}

func TestTheReleasesStoresStillWork(t *testing.T) {
	testenv.Program(t, "git")
	build := exec.Command(testenv.Program(t, "bash"), "../scripts/release")
	var stderr strings.Builder
	build.Stderr = &stderr
	folder, err := build.Output()
	require.NoError(t, err, stderr.String())
	binary := filepath.Join(strings.TrimSpace(string(folder)), "countersign")

	t.Run("SQLite", func(t *testing.T) {
		t.Parallel()
		takeOver(t, installation{binary: binary, dir: t.TempDir()})
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		t.Parallel()
		server := pgtest.Start(t)
		takeOver(t, installation{binary: binary, dir: t.TempDir(), storeURL: server.URL(server.NewDatabase(t))})
	})
}

// takeOver has the release fill one store with every case before today's code first opens it.
func takeOver(t *testing.T, in installation) {
	top := &releaseSite{T: t, installation: in}
	for _, args := range [][]string{{"author"}, {"controller"}, {"runner"}, {"--age", "runner"}} {
		top.release(0, append([]string{"keygen"}, args...)...)
	}
	var checks []func()
	for _, c := range releaseCases() {
		s := newReleaseSite(t, in, c)
		c.before(s)
		left := s.releaseInto(0, "export", s.run)
		require.Equal(t, c.outcome, left.Outcome, "the release's outcome of %s", c.name)
		listed := s.releaseRuns()
		checks = append(checks, func() {
			t.Run(c.name, func(t *testing.T) {
				s.T = t
				r := s.today()
				s.readsAsBefore(r, listed, &left)
				s.refusesASecondRun(r, c.freed)
				if c.after != nil {
					c.after(s, r)
				}
			})
		})
	}
	for _, check := range checks {
		check()
	}
}

func (s *releaseSite) readsAsBefore(r *runner.Runner, listed []runner.Summary, left *runner.Result) {
	for folder, outcome := range s.evidence {
		assert.Equal(s, outcome, s.verify(folder), folder)
	}

	runs, err := r.Runs(s.Context())
	require.NoError(s, err)
	gist := func(runs []runner.Summary) (all [][]any) {
		for _, run := range runs {
			if run.Workflow == s.name {
				all = append(all, []any{run.Run, run.Outcome, run.State, run.Items, run.Finished, run.Doubts, run.Decisions})
			}
		}
		return all
	}
	assert.Equal(s, gist(listed), gist(runs))
	for _, run := range listed {
		s.exports(r, run.Run, run.Outcome)
	}

	result, err := r.Result(s.Context(), s.run)
	require.NoError(s, err)
	items := func(result *runner.Result) (all [][]any) {
		for _, item := range result.Items {
			all = append(all, []any{item.Key, item.Outcome, item.Confirmed})
		}
		return all
	}
	assert.Equal(s, items(left), items(result))
}

func (s *releaseSite) exports(r *runner.Runner, run string, want runner.Outcome) {
	s.Helper()
	require.NoError(s, r.Export(s.Context(), run, s.path("exported")))
	assert.Equal(s, want, s.verify("exported"), "the export of %s", run)
}

func (s *releaseSite) refusesASecondRun(r *runner.Runner, freed bool) {
	request := s.request(r)
	if !freed {
		assert.Contains(s, s.runs(r, request, runner.RejectedPolicy, "").Reason, s.run, "the claims hold")
	}
	request.Authorization = []byte(s.read(s.path("auth")))
	assert.Regexp(s, "authorization.* used", s.runs(r, request, runner.RejectedPolicy, "").Reason)
}

func (s *releaseSite) skipsWhatIsDone(r *runner.Runner) {
	s.put("items.csv", s.read(s.path("items.csv"))+"C,7\n")
	request := s.request(r)
	request.SkipDone = true
	var skipped []string
	for _, done := range s.runs(r, request, runner.Verified, "book C, pay C, close").Skipped {
		skipped = append(skipped, done.Key+" "+done.Run)
	}
	assert.Equal(s, []string{"A " + s.run, "B " + s.run}, skipped)
}

func (s *releaseSite) runs(r *runner.Runner, request runner.Request, want runner.Outcome, calls string) *runner.Result {
	s.Helper()
	return s.ends(r, want, calls, func() (*runner.Result, error) { return r.Run(s.Context(), request) })
}

func (s *releaseSite) resumes(r *runner.Runner, want runner.Outcome, calls string) {
	s.Helper()
	s.ends(r, want, calls, func() (*runner.Result, error) { return r.Resume(s.Context(), s.run, 1) })
}

// ends requires that act sends exactly these calls, and that its result and its evidence have the outcome.
func (s *releaseSite) ends(r *runner.Runner, want runner.Outcome, calls string, act func() (*runner.Result, error)) *runner.Result {
	s.Helper()
	var result *runner.Result
	var err error
	sent := s.sentBy(func() { result, err = act() })
	require.NoError(s, err)
	require.Equal(s, want, result.Outcome, result.Reason)
	require.Equal(s, calls, sent)
	s.exports(r, result.Run, want)
	return result
}

// decides rules on the run's only doubt.
func (s *releaseSite) decides(r *runner.Runner, ruling gate.Ruling) {
	doubts, err := r.Doubts(s.Context(), s.run)
	require.NoError(s, err)
	require.Len(s, doubts.Doubts, 1)
	key, err := gate.LoadPrivateKey(s.path("../controller.key"))
	require.NoError(s, err)
	signed, err := gate.SignDecision(gate.Decision{
		Run: s.run, Head: doubts.Head, Ruling: ruling, Subjects: []string{doubts.Doubts[0].ID}, Reason: "checked", Time: time.Now(),
	}, key)
	require.NoError(s, err)
	_, err = r.Decide(s.Context(), s.run, signed)
	require.NoError(s, err)
}
