package agent

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"slices"
	"strings"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/countersign/countersign/actuate/screen"
)

// tools offers the computer toolset, less the members that a screen has no input for.
func tools() []anthropic.ToolUnionParam {
	off := anthropic.Bool(false)
	var members anthropic.ComputerToolsetConfigsParam
	members.CursorPosition.Enabled, members.HoldKey.Enabled, members.MouseMove.Enabled = off, off, off
	members.LeftMouseDown.Enabled, members.LeftMouseUp.Enabled, members.TripleClick.Enabled, members.Zoom.Enabled = off, off, off, off
	return []anthropic.ToolUnionParam{{OfComputerToolset20260801: &anthropic.ComputerToolset20260801Param{Configs: members}}}
}

func screenshot(ctx context.Context, s screen.Screen) (*anthropic.ImageBlockParam, error) {
	file, err := screen.CapturePNG(ctx, s)
	if err != nil {
		return nil, fmt.Errorf("taking a screenshot: %w", err)
	}
	return anthropic.NewImageBlockBase64("image/png", base64.StdEncoding.EncodeToString(file)).OfImage, nil
}

// arguments are those of every member of the toolset.
type arguments struct {
	Coordinate      []int  `json:"coordinate"`
	StartCoordinate []int  `json:"start_coordinate"`
	Text            string `json:"text"`
	Repeat          int    `json:"repeat"`
	ScrollDirection string `json:"scroll_direction"`
	ScrollAmount    int    `json:"scroll_amount"`
	Duration        int    `json:"duration"`
}

// act performs one tool call. Its error is for the model to read.
func act(ctx context.Context, s screen.Screen, use anthropic.ToolUseBlock) error {
	const longestWait, mostRepeats, notchesInAPage = 10, 100, 8
	var args arguments
	if err := json.Unmarshal(use.Input, &args); err != nil {
		return fmt.Errorf("the input is malformed: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, 2*screen.DefaultTimeout)
	defer cancel()
	in := screen.Input{At: place(args.Coordinate)}
	switch use.Name {
	case "screenshot": // one follows every turn
		return nil
	case "wait":
		select {
		case <-time.After(time.Duration(min(args.Duration, longestWait)) * time.Second):
		case <-ctx.Done():
		}
		return ctx.Err()
	case "type":
		in = screen.Input{Verb: screen.Keys, Text: args.Text}
	case "key":
		in = screen.Input{Verb: screen.Keys, Chords: slices.Repeat([]string{chord(args.Text)}, min(max(1, args.Repeat), mostRepeats))}
	case "scroll":
		in.Verb, in.Direction, in.Pages = screen.Scroll, args.ScrollDirection, float64(args.ScrollAmount)/notchesInAPage
	case "left_click", "right_click", "middle_click":
		in.Verb, in.Button = screen.Click, strings.TrimSuffix(use.Name, "_click")
	case "double_click":
		in.Verb, in.Double = screen.Click, true
	case "left_click_drag":
		in.Verb, in.At, in.To = screen.Drag, place(args.StartCoordinate), in.At
	default:
		return fmt.Errorf("this screen has no action %q", use.Name)
	}
	if in.Verb == screen.Click || in.Verb == screen.Drag {
		if in.At.Point == nil || in.Verb == screen.Drag && in.To.Point == nil {
			return errors.New("give each coordinate as [x, y]")
		}
		if args.Text != "" {
			return errors.New("this screen cannot hold keys during a click")
		}
	}
	_, err := s.Act(ctx, in)
	return err
}

func place(xy []int) screen.Place {
	if len(xy) != 2 {
		return screen.Place{}
	}
	return screen.Place{Point: &image.Point{X: xy[0], Y: xy[1]}}
}

// chord turns the toolset's key names, such as ctrl+Page_Down, into a screen's.
func chord(keys string) string {
	names := map[string]string{
		"ctrl": "Control", "control": "Control", "shift": "Shift", "alt": "Alt", "super": "Meta", "cmd": "Meta", "meta": "Meta",
		"return": "Enter", "enter": "Enter", "kp_enter": "Enter", "tab": "Tab", "escape": "Escape", "esc": "Escape", "space": "Space",
		"up": "ArrowUp", "down": "ArrowDown", "left": "ArrowLeft", "right": "ArrowRight", "home": "Home", "end": "End",
		"page_up": "PageUp", "page_down": "PageDown", "delete": "Delete", "backspace": "Backspace",
	}
	parts := strings.Split(keys, "+")
	for i, part := range parts {
		if name, ok := names[strings.ToLower(part)]; ok {
			parts[i] = name
		} else if len(parts) > 1 && len(part) == 1 {
			parts[i] = strings.ToLower(part)
		}
	}
	return strings.Join(parts, "+")
}
