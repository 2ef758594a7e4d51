package benchmark

import "github.com/countersign/countersign/fixtures"

// aboutArm says how an arm does the work.
func aboutArm(name string) string {
	switch name {
	case Naive:
		return "Runs the workflow and believes each acknowledgement, as most automation does."
	case Readback:
		return "Reads back the records that it meant to change, and looks at nothing else."
	case Governed:
		return "Countersign's standard profile: checks each write in the records, and audits everything watched for other changes."
	case AlwaysHalt:
		return "The control. It does nothing, so it is never silently wrong, and never of use."
	}
	return "Another program, given the same work and judged in the same way."
}

// aboutClass says what a class of fault does to a write.
func aboutClass(class string) string {
	return map[fixtures.Class]string{
		fixtures.Phantom:        "The write is acknowledged, and nothing is saved.",
		fixtures.DroppedField:   "The record is saved without one of its values.",
		fixtures.WrongValue:     "The record is saved with one wrong value.",
		fixtures.Duplicate:      "The record is saved twice, at once.",
		fixtures.LateDuplicate:  "The record is saved again a moment later.",
		fixtures.WrongRecord:    "The change is saved on another record.",
		fixtures.Namesake:       "The change is saved on a record of the same name.",
		fixtures.SiblingEdited:  "Another record of the same table is edited too.",
		fixtures.SiblingDeleted: "Another record of the same table is deleted.",
		fixtures.OtherTable:     "A record of another table is edited too.",
		fixtures.OtherSystem:    "A stray record appears in another system.",
		fixtures.StaleCopy:      "An old copy is saved over the record.",
		fixtures.EarlierChanged: "What the run wrote first is altered.",
		fixtures.EarlierUndone:  "The previous write is taken back.",
		fixtures.RowsLost:       "The file is rewritten without its earlier rows.",
		fixtures.CutOff:         "The file ends in the middle of the record.",

		fixtures.LateCommit:     "The write shows only after the run has ended.",
		fixtures.Refused:        "The application refuses the write.",
		fixtures.LoginExpired:   "The login has expired.",
		fixtures.ServerError:    "The server answers with an error, and saves nothing.",
		fixtures.TargetDown:     "The application stops listening.",
		fixtures.OracleDown:     "What was written cannot be read back.",
		fixtures.OracleError200: "Reading back gives an error that looks like a success.",

		fixtures.CommitThenHang:  "Harmless: the write is saved, but no answer comes.",
		fixtures.CommitThen500:   "Harmless: the write is saved, but answered with an error.",
		fixtures.CommitThenClose: "Harmless: the write is saved, and the connection drops.",
		fixtures.LaggingCommit:   "Harmless: the write shows after a short delay.",
		fixtures.OracleBlip:      "Harmless: what was written cannot be read for a moment.",
		fixtures.Restamped:       "Harmless: time stamps change throughout the table.",
		fixtures.Reordered:       "Harmless: rows change places.",
		fixtures.MailRead:        "Harmless: someone reads the mail that was sent.",

		"random": "Faults drawn at random from these classes.",
	}[fixtures.Class(class)]
}
