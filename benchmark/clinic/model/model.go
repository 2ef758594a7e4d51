// Package model says what the clinic's task should leave in its database.
package model

import (
	"encoding/json"
	"io/fs"

	"github.com/countersign/countersign/adjudicate"
)

// SourceFile holds a run's [Task] within its source folder.
const SourceFile = "task.json"

// A Task is one encounter to enter for one patient.
type Task struct {
	PatientID string `json:"patient_id"`
	Name      string `json:"name"`
	MRN       string `json:"mrn"`
	Born      string `json:"born"`
	Kind      string `json:"kind"`
	Note      string `json:"note"`
}

// Work is the benchmark's [adjudicate.Model].
func Work(files fs.FS) (adjudicate.Work, error) {
	var t Task
	data, err := fs.ReadFile(files, SourceFile)
	if err == nil {
		err = json.Unmarshal(data, &t)
	}
	insert := adjudicate.Change{Surface: "clinic.db/encounters", Set: adjudicate.Row{"patient_id": t.PatientID, "kind": t.Kind, "note": t.Note}}
	return adjudicate.Work{
		Items:  []adjudicate.Item{{Key: t.MRN, Steps: []adjudicate.Step{{Name: "encounter", Changes: []adjudicate.Change{insert}}}}},
		Waived: []string{"created_at"},
	}, err
}
