// Runs in every frame, in a world that the page's own scripts cannot reach.
//
// A click or Enter is held back and reported. The recorder looks at the page and
// the oracles as they still are, calls release(), and sends the input again.
(() => {
  const report = message => countersignReport(JSON.stringify(message))
  const on = (type, listener) => addEventListener(type, listener, true)
  const hold = event => { event.preventDefault(); event.stopImmediatePropagation() }
  const closest = (event, selector) => event.composedPath().find(node => node.matches?.(selector))

  const buttons = 'input:is([type=submit], [type=button], [type=image], [type=reset])'
  const fields = `input:not(${buttons}), select, textarea, [contenteditable]:not([contenteditable=false])`
  const controls = `${buttons}, a[href], button, summary, canvas, [onclick], [role=button], [role=link], [role=tab],
    [role^=menuitem], [role=option], [role=checkbox], [role=radio], [role=switch], [role=treeitem]`

  let released = false
  globalThis.release = value => { released = value }

  // onScreen turns a point of this frame into one of the window.
  const onScreen = (x, y) => {
    for (let view = window; view.frameElement; view = view.parent) {
      const frame = view.frameElement, box = frame.getBoundingClientRect()
      x += box.left + frame.clientLeft
      y += box.top + frame.clientTop
    }
    return { X: Math.round(x * devicePixelRatio), Y: Math.round(y * devicePixelRatio) }
  }
  const middle = element => {
    const box = element.getBoundingClientRect()
    return onScreen(box.left + box.width / 2, box.top + box.height / 2)
  }

  // A password stays one after "show password" has made its field plain text.
  const secrets = new WeakSet()
  new MutationObserver(changes => changes.forEach(c => c.oldValue === 'password' && secrets.add(c.target)))
    .observe(document, { subtree: true, attributeFilter: ['type'], attributeOldValue: true })
  const isSecret = field => secrets.has(field) || field.type === 'password' ||
    /password|one-time-code|cc-number|cc-csc/.test(field.autocomplete ?? '') ||
    getComputedStyle(field).webkitTextSecurity !== 'none'

  const ids = new WeakMap()
  const identify = field => {
    if (!ids.has(field)) ids.set(field, String(Math.random()))
    return ids.get(field)
  }

  for (const type of ['pointerdown', 'mousedown', 'pointerup', 'mouseup']) {
    on(type, event => {
      if (event.isTrusted && !released && event.button === 0 && closest(event, controls) && !closest(event, fields)) {
        // The default is left alone: cancelling a pointer event would cost the focus change.
        event.stopImmediatePropagation()
      }
    })
  }

  on('click', event => {
    if (!event.isTrusted || released || closest(event, fields) || closest(event, 'label')?.control) return
    hold(event)
    const control = closest(event, controls), byKey = event.detail === 0
    if (event.detail > 1) return report({ kind: 'missed', text: 'the second click of a double click' })
    report({
      kind: 'click',
      point: byKey ? middle(control ?? event.target) : onScreen(event.clientX, event.clientY),
      meant: !!control || getComputedStyle(event.composedPath()[0]).cursor === 'pointer',
    })
  })

  on('keydown', event => {
    if (!event.isTrusted || released || event.isComposing) return
    const field = closest(event, fields), command = event.ctrlKey || event.metaKey
    if (!field) {
      if (event.key.length === 1 && event.key !== ' ' && !command) report({ kind: 'missed', text: 'keys typed outside a field' })
    } else if (event.key === 'Enter' && (command || field.matches('input')) || event.key === 's' && command) {
      hold(event)
      report({ kind: 'keys', point: middle(field), text: (event.metaKey ? 'Meta+' : event.ctrlKey ? 'Control+' : '') + event.key })
    }
  })

  on('input', event => {
    const field = closest(event, fields)
    // Scripts fill fields too, in answer to the person. Only a focused one is theirs.
    if (!field || !event.isTrusted && !field.matches(':focus, select')) return
    if (field.type === 'file' || field.multiple && field.matches('select')) {
      return report({ kind: 'missed', text: 'a file upload or a choice of several options' })
    }
    const [kind, text] = field.matches('select') ? ['select', field.selectedOptions[0]?.label ?? '']
      : field.matches('[type=checkbox], [type=radio]') ? ['set_checked', String(field.checked)]
      : ['set_text', field.value ?? field.innerText]
    report({ kind, text, field: identify(field), point: middle(field), secret: isSecret(field) })
  })

  on('contextmenu', () => report({ kind: 'missed', text: 'a right click' }))
  on('drop', () => report({ kind: 'missed', text: 'a drag' }))
  on('countersign-wait', event => report({ kind: 'wait', number: event.detail }))
})()
