package gate

import (
	"fmt"
	"slices"
	"strings"
)

// ChangesSince says in words, one sentence a change, how the settings differ from earlier ones.
// It cannot show a change to a secret that is written into the file.
func (o Outline) ChangesSince(was Outline) (changes []string) {
	key := func(path []string) string { return fmt.Sprintf("%q", path) }
	before, after := map[string][]string{}, map[string][]string{}
	for _, s := range was {
		before[key(s.Path)] = s.Values
	}
	for _, s := range o {
		after[key(s.Path)] = s.Values
	}
	// told holds the settings that have had their sentence, and the parts that came or went whole.
	told := map[string]bool{}
	for _, s := range slices.Concat(o, was) {
		covered := false
		for n := range s.Path {
			covered = covered || told[key(s.Path[:n+1])+"/"]
		}
		then, now := before[key(s.Path)], after[key(s.Path)]
		if covered || len(s.Path) == 0 || told[key(s.Path)] || slices.Equal(then, now) {
			continue
		}
		told[key(s.Path)] = true
		switch {
		case s.Parts && nounFor(s.Path) != "":
			changes = append(changes, o.partChanges(was, s.Path, then, now)...)
			for _, name := range slices.Concat(without(now, then), without(then, now)) {
				told[key(below(s.Path, name))+"/"] = true
			}
		case s.Parts: // each setting of theirs has its own sentence
		case len(s.Path) == 3 && s.Path[0] == "oracles" && slices.Contains(waiverKeys(), s.Path[2]):
			changes = append(changes, o.waiverChanges(was, s.Path[1], s.Path[2], then, now)...)
		default:
			changes = append(changes, settingChange(s.Path, then, now))
		}
	}
	return changes
}

func without(all, some []string) []string {
	drop := make(map[string]bool, len(some))
	for _, text := range some {
		drop[text] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(text string) bool { return drop[text] })
}

// nounFor says what the parts of a list are called, if a reader knows them by name.
func nounFor(path []string) string {
	if holdsSteps(path) {
		return "step"
	}
	return map[string]string{"targets": "target", "oracles": "watched system", "policy": "policy rule"}[strings.Join(path, ".")]
}

func (o Outline) partChanges(was Outline, path, then, now []string) (changes []string) {
	noun := nounFor(path)
	for _, name := range without(now, then) {
		changes = append(changes, fmt.Sprintf("New %s %q%s.", noun, name, o.summary(path, name)))
	}
	for _, name := range without(then, now) {
		changes = append(changes, fmt.Sprintf("The %s %q is gone%s.", noun, name, was.summary(path, name)))
	}
	if !slices.Equal(without(now, without(now, then)), without(then, without(then, now))) {
		changes = append(changes, fmt.Sprintf("The %ss come in another order: %s. It was %s.",
			noun, strings.Join(now, ", "), strings.Join(then, ", ")))
	}
	return changes
}

// summary gives the settings of a part that came or went. Of a step it gives what it does, and to what.
func (o Outline) summary(path []string, name string) string {
	var said []string
	for _, s := range o.within(below(path, name)...) {
		last := s.Path[len(s.Path)-1]
		telling := slices.Contains([]string{"description", "target", "path", "insert", "update", "delete", "halt"}, last)
		if holdsSteps(path) && telling && s.Path[0] != "compensate" {
			said = append(said, last+" "+spellValues(s.Values))
		} else if !holdsSteps(path) && !slices.Equal(s.Path, []string{"name"}) {
			said = append(said, labelOf(s.Path)+" "+spellValues(s.Values))
		}
	}
	if said == nil {
		return ""
	}
	return " (" + strings.Join(said, "; ") + ")"
}

func (o Outline) waiverChanges(was Outline, oracle, kind string, then, now []string) (changes []string) {
	noun := "waiver"
	if kind == "protect" {
		noun = "protection"
	}
	if added := without(now, then); len(added) > 0 {
		changes = append(changes, fmt.Sprintf("New %s: %s", noun, o.waiverWords(oracle, kind, added)))
	}
	if removed := without(then, now); len(removed) > 0 {
		changes = append(changes, fmt.Sprintf("Withdrawn %s, which said: %s", noun, was.waiverWords(oracle, kind, removed)))
	}
	return changes
}

func settingChange(path, then, now []string) string {
	where, rest := "The", path
	for n := 1; n < len(path)-1; n++ {
		if noun := nounFor(path[:n]); noun != "" {
			where, rest = fmt.Sprintf("In the %s %q,", noun, path[n]), path[n+1:]
		}
	}
	what := where + " " + labelOf(rest)
	if len(rest) == len(path) && !strings.Contains(path[0], " ") {
		what = "The setting " + strings.Join(path, ".")
	}
	switch {
	case len(then) == 0:
		return fmt.Sprintf("%s is now %s. It was not set.", what, spellValues(now))
	case len(now) == 0:
		return fmt.Sprintf("%s is no longer set. It was %s.", what, spellValues(then))
	}
	return fmt.Sprintf("%s is now %s. It was %s.", what, spellValues(now), spellValues(then))
}

func labelOf(path []string) string {
	key := strings.Join(path, ".")
	plain := map[string]string{
		"url": "the address", "rest.url": "the address", "smtp.address": "the mail server", "timeout": "the time-out",
		"item": "the limit on each item", "run": "the limit on the whole run", "when": "the condition",
	}
	if label, ok := plain[key]; ok {
		return label
	}
	return key
}

func spellValues(values []string) string {
	if text := strings.Join(values, ", "); text != "" {
		return text
	}
	return "empty"
}
