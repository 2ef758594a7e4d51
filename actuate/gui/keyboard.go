package gui

import (
	"context"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp/kb"

	"github.com/countersign/countersign/actuate/screen"
)

// The bits of a key event's modifiers.
const (
	altKey = 1 << iota
	controlKey
	metaKey
	shiftKey
)

// field resolves the place of a field. At a point it is whatever is drawn there.
func (p *Page) field(ctx context.Context, at screen.Place) (*control, error) {
	c, where, err := p.place(ctx, at)
	if err != nil || c != nil {
		return c, err
	}
	r, err := p.read(ctx)
	if err != nil {
		return nil, err
	}
	c = &control{Node: screen.Node{Role: "the control at", Name: at.Point.String()}}
	c.id, c.frame, err = p.hit(ctx, r, where)
	return c, err
}

func (p *Page) aimText(ctx context.Context, in screen.Input) (delivery, error) {
	if in.At.Ref == "" {
		return p.aimTextAtPoint(in)
	}
	c, err := p.field(ctx, in.At)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		// Typing a date depends on the browser's locale, so pickers are set whole.
		if err := p.run(ctx, c, "set picker", in.Text); screen.CodeOf(err) != screen.Unsupported {
			return err
		}
		return p.replaceSelection(ctx, in.Text)
	}, p.run(ctx, c, "open text", in.Text)
}

// aimTextAtPoint uses only the pointer and the keyboard, as a person would.
func (p *Page) aimTextAtPoint(in screen.Input) (delivery, error) {
	at, err := p.pointAt(in.At)
	return func(ctx context.Context) error {
		if err := p.click(ctx, at, input.MouseButtonLeft, false); err != nil {
			return err
		}
		if err := p.press(ctx, keyFor('a', controlKey)); err != nil {
			return err
		}
		return p.replaceSelection(ctx, in.Text)
	}, err
}

func (p *Page) replaceSelection(ctx context.Context, text string) error {
	if text == "" {
		return p.press(ctx, keyFor([]rune(kb.Delete)[0], 0))
	}
	return send(ctx, p.tab, input.InsertText, input.InsertTextParams{Text: text})
}

func (p *Page) aimSelect(ctx context.Context, in screen.Input) (delivery, error) {
	c, err := p.field(ctx, in.At)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error { return p.run(ctx, c, "pick option", in.Text) }, p.run(ctx, c, "find option", in.Text)
}

func (p *Page) aimKeys(ctx context.Context, in screen.Input) (delivery, error) {
	chords := make([]input.DispatchKeyEventParams, len(in.Chords))
	for i, chord := range in.Chords {
		var err error
		if chords[i], err = parseChord(chord); err != nil {
			return nil, err
		}
	}
	if in.At != (screen.Place{}) {
		c, err := p.field(ctx, in.At)
		if err == nil {
			err = p.run(ctx, c, "focus", "")
		}
		if err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context) error {
		for _, r := range in.Text {
			if err := p.typeRune(ctx, r); err != nil {
				return err
			}
		}
		for _, chord := range chords {
			if err := p.press(ctx, chord); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

// typeRune keeps text as text: a line break or tab in a value must not submit
// a form or move to another field.
func (p *Page) typeRune(ctx context.Context, r rune) error {
	if unicode.IsControl(r) {
		if r != '\n' && r != '\t' {
			return nil
		}
		var multiline bool
		if err := p.Evaluate(ctx, "!(document.activeElement instanceof HTMLInputElement)", &multiline); err != nil || !multiline && r == '\n' {
			return err
		}
		return p.replaceSelection(ctx, string(r))
	}
	key := input.DispatchKeyEventParams{Key: string(r), Text: string(r)}
	// Past ASCII, the key table gives combining accents the meaning of keys such as Home.
	if r < utf8.RuneSelf {
		key = keyFor(r, 0)
	}
	return p.press(ctx, key)
}

func (p *Page) press(ctx context.Context, key input.DispatchKeyEventParams) error {
	key.Type = input.DispatchKeyEventTypeKeyDown
	if err := send(ctx, p.tab, input.DispatchKeyEvent, key); err != nil {
		return err
	}
	key.Type, key.Text, key.Commands = input.DispatchKeyEventTypeKeyUp, "", nil
	return send(ctx, p.tab, input.DispatchKeyEvent, key)
}

func keyFor(r rune, modifiers int64) input.DispatchKeyEventParams {
	k := kb.Keys[r]
	key := input.DispatchKeyEventParams{Key: k.Key, Code: k.Code, WindowsVirtualKeyCode: k.Windows, Modifiers: modifiers}
	if k.Shift {
		key.Modifiers |= shiftKey
	}
	if k.Print && modifiers&^shiftKey == 0 {
		key.Text = k.Text
	}
	if r == 'a' && modifiers == controlKey { // which is not the shortcut on macOS
		key.Commands = []string{"selectAll"}
	}
	return key
}

func parseChord(chord string) (input.DispatchKeyEventParams, error) {
	var modifiers int64
	name := chord
	for {
		prefix, rest, found := strings.Cut(name, "+")
		bit := map[string]int64{"alt": altKey, "control": controlKey, "ctrl": controlKey, "meta": metaKey, "shift": shiftKey}[strings.ToLower(prefix)]
		if !found || bit == 0 {
			break
		}
		modifiers, name = modifiers|bit, rest
	}
	switch {
	case name == "Space":
		name = " "
	case len(name) == 1 && modifiers&shiftKey != 0:
		name = strings.ToUpper(name)
	case len(name) == 1 && modifiers != 0:
		name = strings.ToLower(name)
	}
	for r, key := range kb.Keys {
		if key.Key == name && r != '\n' {
			return keyFor(r, modifiers), nil
		}
	}
	return input.DispatchKeyEventParams{}, screen.Errorf(screen.BadInput, "%q is not a key; write it like Enter, ArrowDown, F5 or Control+s", chord)
}
