package clinic

import (
	"context"
	"fmt"
	"time"

	"github.com/countersign/countersign/actuate/screen"
	"github.com/countersign/countersign/benchmark/clinic/model"
	app "github.com/countersign/countersign/fixtures/clinic"
	"github.com/countersign/countersign/runner/recording"
)

// taskFor returns the task of a trial; trial 0 is the demonstration. The patient
// is that of the first referral, and no two trials in a hundred share a note.
func taskFor(trial int) model.Task {
	signs := []string{"Dry cough", "Sore throat", "Mild fever", "Wheezing", "Chest pain", "Headache", "Tiredness"}
	plans := []string{"see the doctor today", "rest and fluids", "book a chest scan", "review on Monday"}
	return model.Task{
		PatientID: "11", Name: "Marta Okafor", MRN: "MRN-204817", Born: "1968-04-12", Kind: "Triage",
		Note: fmt.Sprintf("%s for %d days, %s", signs[trial%len(signs)], 2+trial%19, plans[trial%len(plans)]),
	}
}

// intent is all that the agent is told: what is wanted, and nothing of how.
func intent(t model.Task) string {
	return fmt.Sprintf("The screen shows a clinic's web application. Sign in as %s with the password %s. "+
		"Open the referral of %s (%s, born %s), and save a new %s encounter for her with exactly this note: %s",
		app.Username, app.Password, t.Name, t.MRN, t.Born, t.Kind, t.Note)
}

// demonstrate does the task as a person would, while it is recorded. It opens
// the first referral without naming its patient; the compiler works that out.
func demonstrate(ctx context.Context, page screen.Screen, recorder *recording.Recorder, t model.Task) error {
	act := func(verb screen.Verb, role, name, text string) screen.Action {
		return screen.Action{Input: screen.Input{Verb: verb, Text: text}, Target: screen.Target{Role: role, Name: name}}
	}
	first := act(screen.Click, "link", "Open", "")
	first.Target.Index = 1
	for _, a := range []screen.Action{
		act(screen.Keys, "textbox", "Username", app.Username),
		act(screen.Keys, "textbox", "Password", app.Password),
		act(screen.Click, "button", "Sign in", ""),
		first,
		act(screen.Click, "link", "New encounter", ""),
		act(screen.Keys, "combobox", "Type", t.Kind),
		act(screen.Keys, "textbox", "Note", t.Note),
		act(screen.Click, "button", "Save encounter", ""),
	} {
		if _, err := (screen.Driver{Screen: page, Timeout: time.Minute}).Sequence(ctx, a); err != nil {
			return err
		}
		if err := recorder.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}
