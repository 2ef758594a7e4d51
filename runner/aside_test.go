package runner_test

import (
	"context"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/agefile"
	"github.com/countersign/countersign/internal/pgtest"
	"github.com/countersign/countersign/runner"
	"github.com/countersign/countersign/runner/worklist"
)

// settingAside reads a worklist as --set-aside does, under the request's authorization if it has one.
func (w *world) settingAside(request runner.Request, items string) runner.Request {
	w.put("aside.csv", items)
	list, err := worklist.LoadSettingAside(w.path("aside.csv"), request.Bundle.Workflow().Items)
	require.NoError(w, err)
	request.Inputs.Items, request.Inputs.SetAside = list.Items, list.SetAside
	request.Inputs, err = w.runner().SetAside(w.Context(), request)
	require.NoError(w, err)
	return request
}

func (w *world) signedSettingAside(items string) runner.Request {
	request := w.request()
	request.Authorization = nil
	request = w.settingAside(request, items)
	store, err := w.runner().StoreID(w.Context())
	require.NoError(w, err)
	toSign := gate.Request{Bundle: request.Bundle, Inputs: request.Inputs, Deployment: w.deployment().Digest(), Store: store}
	request.Authorization, err = gate.Authorize(toSign, w.controller, time.Now(), time.Hour)
	require.NoError(w, err)
	return request
}

func newAsideWorld(t *testing.T) *world {
	if testing.Short() {
		t.Skip("does several runs")
	}
	w := newPostingWorld(t)
	w.params = gate.Row{"period": {Type: gate.Text, Text: "p"}, "day": {Type: gate.Text, Text: "mon"}}
	w.extend("deployment.yaml", "policy:\n  - {name: cap, item: item.amount <= 100}\n  - {name: batch, run: run.totals.amount <= 150}\n")
	return w
}

func asideOf(r *runner.Result) (listed []string) {
	for _, a := range r.SetAside {
		listed = append(listed, a.Name()+" "+string(a.Kind))
	}
	return listed
}

func TestWhatIsSetAsideIsListedAndCanRunLater(t *testing.T) {
	w := newAsideWorld(t)
	w.expect(w.run(), verified)
	r := w.runIn(t.Context(), w.signedSettingAside("n,amount\na,7\nc,TBC\nd,900\ne,5\n"))
	w.expect(r, partial, verified)
	assert.Equal(t, []string{"c (row 3) unreadable", "a repeat", "d policy"}, asideOf(r))
	assert.Contains(t, r.SetAside[0].Reason, `"TBC" is not an amount`)
	assert.Contains(t, r.SetAside[1].Reason, `amount was "1.00" and is now "7.00"`)
	assert.Contains(t, r.SetAside[2].Reason, `the rule "cap"`)
	assert.True(t, r.OnlySetAside())
	assert.Equal(t, r, w.resume(r))
	assert.Equal(t, "a p, b p, e p", w.log())

	again := w.signedSettingAside("n,amount\nc,TBC\ne,5\n")
	again.SkipDone = true
	w.expect(w.runIn(t.Context(), again), halted)

	corrected := w.signedSettingAside("n,amount\na,1\nc,3\nd,90\ne,5\n")
	corrected.SkipDone = true
	w.expect(w.runIn(t.Context(), corrected), verified, verified, verified)
	assert.Equal(t, "a p, b p, e p, c p, d p", w.log())
}

func TestOnlyWhatWasSignedIsSetAside(t *testing.T) {
	const items = "n,amount\na,7\nc,TBC\nd,900\ne,5\n"
	w := newAsideWorld(t)
	signed := w.signedSettingAside(items)
	for _, other := range []string{
		"n,amount\na,7\nc,3\nd,900\ne,5\n", "n,amount\na,TBC\nc,TBC\nd,900\ne,5\n", "n,amount\na,7\nc,TBC\nd,9\ne,5\n",
		"n,amount\na,7\ne,5\n", items + "f,TBC\n", items + "f,900\n",
	} {
		r := w.runIn(t.Context(), w.settingAside(signed, other))
		require.Equal(t, rejected, r.Outcome, other)
		assert.Contains(t, r.Reason, "the authorization is for other items")
	}
	rival := w.run()
	r := w.runIn(t.Context(), w.settingAside(signed, items))
	w.expect(r, rejected)
	assert.Contains(t, r.Reason, `verified "a" with other values`, "a repeat that appears after signing is not dropped")

	signed = w.signedSettingAside(items)
	require.NoError(t, w.decide(rival, gate.Release, "a"))
	r = w.runIn(t.Context(), w.settingAside(signed, items))
	w.expect(r, partial, verified)
	assert.Contains(t, asideOf(r), "a repeat", "a key that was released after signing stays aside")
	assert.Equal(t, "a p, b p, e p", w.log())
}

func TestTheGateJudgesWhatIsLeftToRun(t *testing.T) {
	w := newAsideWorld(t)
	assert.Contains(t, w.runIn(t.Context(), w.signedSettingAside("n,amount\na,90\nb,90\nc,900\n")).Reason, `the rule "batch"`)

	request := w.request()
	request.Authorization = nil
	assert.Contains(t, w.runIn(t.Context(), w.settingAside(request, "n,amount\na,TBC\nc,900\n")).Reason, "every item is set aside")
	request.Inputs.SetAside = []gate.Aside{{Key: "a\u200b", Kind: gate.AsidePolicy, Reason: "said not to run"}}
	assert.Contains(t, w.runIn(t.Context(), request).Reason, "both set aside and among the items to run")

	w.extend("deployment.yaml", "  - {name: share, item: item.amount + item.amount <= run.totals.amount}\n")
	r := w.runIn(t.Context(), w.signedSettingAside("n,amount\na,1\nb,1\nc,50\nd,900\n"))
	assert.Equal(t, []string{"d policy", "c policy"}, asideOf(r))
	assert.Equal(t, "a p, b p", w.log())
}

func TestARunThatSetsAsideResumesWithoutThoseItemsAndHidesTheirValues(t *testing.T) {
	if testing.Short() {
		t.Skip("does a run and a resume")
	}
	w := newWorld(t)
	w.extend("deployment.yaml", "mask: item.owner\npolicy: [{name: cap, item: item.amount <= 100}]\n")
	w.on("book T2", answer(409))
	r := w.runIn(t.Context(), w.signedSettingAside(bankItems+"T4,009,Zebedee,900\nT5,009,5,Yolanda\n"))
	w.expect(r, partial, verified, halted)
	assert.False(t, r.OnlySetAside())
	r = w.resume(r)
	w.expect(r, partial, verified, verified, verified)
	assert.Equal(t, "T5 (row 6) and 1 more were set aside, and not done", r.Reason)
	assert.Equal(t, "3", w.query(`SELECT transfer FROM log WHERE event = 'closed'`), "the after steps see what ran")
	for _, file := range []string{"journal.jsonl", "result.json", "report.html"} {
		assert.NotRegexp(t, "Zebedee|Yolanda", w.read("out/"+file), file)
	}

	w.put("out/result.json", strings.Replace(w.read("out/result.json"), `"key": "T4"`, `"key": "T9"`, 1))
	_, err := runner.Verify(w.path("out"), w.keys())
	assert.ErrorContains(t, err, "what it lists as set aside differs")
}

func TestWorkersLeaveAsideWhatWasSignedSoAndEncryptionCoversIt(t *testing.T) {
	w, server := newAsideWorld(t), pgtest.Start(t)
	_, err := agefile.GenerateIdentity(w.path("runner.age"), w.path("runner.age.pub"))
	require.NoError(t, err)
	w.edit("deployment.yaml", "state/store.db", `"`+server.URL(server.NewDatabase(t))+`"`+"\nencryption: {identity: runner.age}")
	r := w.runner()
	submitted, err := r.Submit(t.Context(), w.signedSettingAside("n,amount\nc,to be confirmed\na,1\nd,987.65\ne,5\n"))
	require.NoError(t, err)
	assert.Len(t, submitted.SetAside, 2)

	ctx, stop := context.WithCancel(t.Context())
	deployment := w.deployment()
	options := runner.WorkerOptions{Getenv: func(string) string { return bankToken }, Log: slog.New(slog.DiscardHandler)}
	worked := make(chan error, 1)
	go func() {
		defer stop()
		worked <- runner.Work(ctx, deployment, options)
	}()
	assert.NoError(t, r.Watch(ctx, submitted.Run, func(runner.Status) bool { return true }))
	stop()
	require.NoError(t, <-worked)
	w.expect(w.must(r.Result(t.Context(), submitted.Run)), partial, verified, verified)
	assert.Equal(t, "2", w.query(`SELECT count(*) FROM log`))
	w.absent("out", "to be confirmed", "987.65")
}

// The sample is a request with a background and three items set aside, and its run. Never regenerate it.
func TestARunThatSetItemsAsideStillVerifies(t *testing.T) {
	const sample = "testdata/aside/"
	stored, err := runner.Verify(sample+"run", runner.Keys{Runner: must(gate.LoadPublicKey(sample + "runner.pub"))})
	require.NoError(t, err)
	assert.Equal(t, partial, stored.Outcome)
	assert.Len(t, stored.SetAside, 3)

	request, auth := must(gate.OpenRequest(must(os.ReadFile(sample+"request.json")))), must(os.ReadFile(sample+"run/authorization.json"))
	signed := must(gate.OpenAuthorization(auth))
	assert.Equal(t, signed.Inputs, request.Inputs.Digest())
	assert.True(t, signed.Shown.HadOutline(request.Background.Deployment))
	assert.True(t, signed.Shown.HadLast(request.Background.Last))
}
