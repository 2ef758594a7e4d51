package gate

import (
	"slices"
	"strings"
)

// A Script is a write made on a screen, in a browser or a desktop application.
type Script struct {
	Target  string       `yaml:"target,required"`
	SignIn  *SignIn      `yaml:"sign_in" doc:"Runs first, if the application asks for it."`
	Do      []ScriptStep `yaml:"do,required" doc:"Holds exactly one commit, and a check before it."`
	Ack     *Sight       `yaml:"ack" doc:"What the application shows once it has saved."`
	Refused []Sight      `yaml:"refused" doc:"What it shows when it has done nothing; any one of them."`
	At      Position
}

// A SignIn gets past an application's login form.
type SignIn struct {
	If Sight        `yaml:"if,required" doc:"What shows while the application asks."`
	Do []ScriptStep `yaml:"do,required"`
}

// A ScriptStep is one action on a screen, or a for_each over several.
type ScriptStep struct {
	Open       *Expr    `yaml:"open" doc:"A path under the target's url. Only in a browser."`
	Click      *Control `yaml:"click"`
	SetText    *Control `yaml:"set_text" doc:"Replaces a field's text with text or secret."`
	Select     *Control `yaml:"select" doc:"Picks the option named by text."`
	SetChecked *Control `yaml:"set_checked" doc:"Sets a check box to text, which is true or false."`
	Type       *Expr    `yaml:"type" doc:"Text to type key by key. It is not read back."`
	Keys       []string `yaml:"keys" doc:"Keys to press, such as Enter or Control+s."`
	Scroll     string   `yaml:"scroll" enum:"up,down,left,right"`
	Drag       *Control `yaml:"drag"`
	Wait       *Sight   `yaml:"wait"`
	Check      *Sight   `yaml:"check" doc:"Waits for the record's identity, which must still show at the commit."`

	Text    *Expr    `yaml:"text"`
	Secret  string   `yaml:"secret" doc:"The name of one of the target's secrets."`
	ReadsAs *Expr    `yaml:"reads_as" doc:"What a field that reformats its text may show instead."`
	Cleared bool     `yaml:"cleared" doc:"The application empties this field before the commit, as it may a search box."`
	In      *Control `yaml:"in" doc:"The control to type, press keys or scroll in."`
	To      *Control `yaml:"to" doc:"Where a drag ends."`
	Button  string   `yaml:"button" enum:"left,right,middle"`
	Double  bool     `yaml:"double"`
	Pages   float64  `yaml:"pages" doc:"How far to scroll; 1 by default."`
	Commit  bool     `yaml:"commit" doc:"Marks the one action that saves."`

	When    *Condition   `yaml:"when" doc:"The action is passed over unless this holds."`
	ForEach *Expr        `yaml:"for_each" doc:"A list; do runs once for each element."`
	As      string       `yaml:"as" doc:"The name of the element."`
	Do      []ScriptStep `yaml:"do"`
	At      Position
}

// A Control describes one thing on a screen. Texts are compared whole.
type Control struct {
	Role   string   `yaml:"role" doc:"An ARIA role, such as button, link, textbox, combobox, row or dialog."`
	Name   *Expr    `yaml:"name" doc:"Its label, or the text on it."`
	Row    []*Expr  `yaml:"row" doc:"Texts that its table row or list item must all show."`
	Within *Control `yaml:"within" doc:"The form, dialog, frame or other region that holds it."`
	Index  int      `yaml:"index" doc:"Picks among namesakes in visual order, from 1."`
	Look   *Look    `yaml:"look" doc:"How it appeared when recorded, for finding it by pixels."`
}

// A Look is a control's appearance. A box is x, y, width and height, in the
// image's coordinates.
type Look struct {
	Image     string     `yaml:"image" doc:"A PNG file under assets/."`
	Box       []int      `yaml:"box" doc:"The control's place in the image."`
	Text      *Expr      `yaml:"text" doc:"The words drawn on it."`
	Landmarks []Landmark `yaml:"landmarks"`
	At        Position
}

// A Landmark is a piece of text near a control.
type Landmark struct {
	Text *Expr `yaml:"text,required"`
	Box  []int `yaml:"box,required"`
}

// A Sight is something that a screen shows: in a control, or anywhere if none is described.
type Sight struct {
	Control  `yaml:",inline"`
	Shows    []*Expr `yaml:"shows" doc:"Texts that must each be a whole label, cell or value."`
	Contains *Expr   `yaml:"contains" doc:"A run of whole words."`
	Gone     bool    `yaml:"gone" doc:"Holds when all this is not on screen."`
	At       Position
}

func (s *Script) target() string { return s.Target }

// steps returns every step, those of the sign-in and of loops included.
func (s *Script) steps() []*ScriptStep {
	var all []*ScriptStep
	var add func([]ScriptStep)
	add = func(steps []ScriptStep) {
		for i := range steps {
			all = append(all, &steps[i])
			add(steps[i].Do)
		}
	}
	if s.SignIn != nil {
		add(s.SignIn.Do)
	}
	add(s.Do)
	return all
}

func (s *Script) compile(c *compiler, n *names) {
	if s.SignIn != nil {
		c.sight(n, &s.SignIn.If)
		c.scriptSteps(n, s.SignIn.Do)
	}
	c.scriptSteps(n, s.Do)
	c.sight(n, s.Ack)
	for i := range s.Refused {
		c.sight(n, &s.Refused[i])
	}
}

func (c *compiler) scriptSteps(n *names, steps []ScriptStep) {
	for i := range steps {
		s := &steps[i]
		if problem := s.problem(); problem != "" {
			c.fail(s.At, "%s", problem)
		}
		c.condition(n, s.When)
		c.values(n, []*Expr{s.Open, s.Type, s.Text, s.ReadsAs})
		for _, control := range []*Control{s.Click, s.SetText, s.Select, s.SetChecked, s.Drag, s.In, s.To} {
			c.control(n, s.At, control)
		}
		c.sight(n, s.Wait)
		c.sight(n, s.Check)
		if s.ForEach != nil {
			c.scriptSteps(c.loop(n, s.At, s.ForEach, s.As, "as"), s.Do)
		}
	}
}

// problem says what is wrong with the keys that a step has, or is empty.
func (s *ScriptStep) problem() string {
	fills := s.SetText != nil || s.Select != nil || s.SetChecked != nil
	presses := s.Type != nil || len(s.Keys) > 0
	switch {
	case howMany(s.Open != nil, s.Click != nil, s.SetText != nil, s.Select != nil, s.SetChecked != nil, presses,
		s.Scroll != "", s.Drag != nil, s.Wait != nil, s.Check != nil, s.ForEach != nil) != 1:
		return "an action is exactly one of: open, click, set_text, select, set_checked, type or keys, scroll, drag, wait, check, for_each"
	case s.Open != nil && !strings.HasPrefix(s.Open.String(), "/"):
		return "open takes a path that starts with /; the target's url goes before it"
	case s.Secret != "" && (s.SetText == nil || s.Text != nil):
		return "secret belongs to set_text, in place of text"
	case fills && s.Text == nil && s.Secret == "":
		return "this action needs a value; add text"
	case !fills && (s.Text != nil || s.ReadsAs != nil || s.Cleared):
		return "text, reads_as and cleared belong to set_text, select and set_checked"
	case s.In != nil && !presses && s.Scroll == "":
		return "in belongs to type, keys and scroll; to narrow a control, put within beside its role"
	case (s.Drag != nil) != (s.To != nil):
		return "a drag, and only a drag, has to"
	case s.Click == nil && (s.Button != "" || s.Double):
		return "button and double belong to a click"
	case s.Pages < 0 || s.Pages != 0 && s.Scroll == "":
		return "pages belongs to scroll, and is a positive number"
	case (s.ForEach != nil) != (len(s.Do) > 0) || s.As != "" && s.ForEach == nil:
		return "for_each, as and do go together"
	case s.Commit && !fills && !presses && s.Click == nil && s.Drag == nil:
		return "this action cannot be the commit; mark the click or key that saves"
	case s.Commit && (s.Double || len(s.Keys) > 1):
		return "a commit is one click or one key, since two could save twice; make the others actions of their own"
	}
	return ""
}

func (c *compiler) control(n *names, at Position, control *Control) {
	for ; control != nil; control = control.Within {
		c.values(n, append([]*Expr{control.Name}, control.Row...))
		if !control.Described() {
			c.fail(at, "nothing says which control is meant; give its role or name")
		}
		if control.Index < 0 {
			c.fail(at, "index counts from 1")
		}
		if control.Look != nil {
			c.look(n, control.Look)
		}
	}
}

// Described reports whether there is anything to find the control by.
func (c *Control) Described() bool { return c.Role != "" || c.Name != nil || c.Look != nil }

func (c *compiler) look(n *names, l *Look) {
	c.values(n, l)
	if data, sealed := c.workflow.assets[l.Image]; l.Image != "" && (!sealed || !strings.HasPrefix(string(data), "\x89PNG")) {
		c.fail(l.At, "%s is not a PNG file under the workflow's assets folder; put it there, and write its path as assets/NAME.png", l.Image)
	}
	isBox := func(box []int) bool { return len(box) == 4 && box[2] > 0 && box[3] > 0 }
	if l.Box != nil && !isBox(l.Box) || slices.ContainsFunc(l.Landmarks, func(m Landmark) bool { return !isBox(m.Box) }) {
		c.fail(l.At, "a box is [x, y, width, height], and has some width and height")
	}
}

func (c *compiler) sight(n *names, s *Sight) {
	if s == nil {
		return
	}
	c.values(n, append([]*Expr{s.Contains}, s.Shows...))
	if s.Described() || s.Row != nil || s.Within != nil || s.Index != 0 {
		c.control(n, s.At, &s.Control)
	} else if !s.namesText() {
		c.fail(s.At, "this looks for nothing; give role, name, shows or contains")
	}
}

func (s *Sight) namesText() bool {
	return s.Name != nil || len(s.Row) > 0 || len(s.Shows) > 0 || s.Contains != nil
}

func (s *Script) gaps() (gaps []error) {
	commits := slices.DeleteFunc(s.steps(), func(step *ScriptStep) bool { return !step.Commit })
	if len(commits) != 1 {
		return []error{s.At.Errorf("a write on a screen has exactly one commit, and this has %d; put commit: true on the one action that saves", len(commits))}
	}
	checked := false
	for i := range s.Do {
		switch step := &s.Do[i]; {
		case step.Commit && step.When == nil && checked:
			return nil
		case step.Commit && step.When == nil:
			return []error{step.At.Errorf("nothing checks the record's identity on screen before this commit; after the last open, add a check that always runs, such as check: {shows: [\"${item.number}\"]}")}
		case step.Open != nil:
			checked = false
		case step.Check != nil && step.When == nil && !step.Check.Gone && step.Check.namesText():
			checked = true
		}
	}
	return []error{commits[0].At.Errorf("the commit must run exactly once; take it out of when, for_each and sign_in")}
}
