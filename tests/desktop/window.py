"""A Tk window that fills the screen. For each line on stdin, it runs that line and prints its own state."""

import json
import sys
import tkinter as tk

root = tk.Tk()
root.overrideredirect(True)
root.geometry("1920x1080+0+0")
events, held = [], set()
entry = tk.Text(root, font=("", 30))
entry.place(x=200, y=100, width=1000, height=200)
save = tk.Button(root, text="Save", background="#00c000", activebackground="#00c000")
save.configure(command=lambda: events.append(["saved", entry.get("1.0", "end-1c")]))
save.place(x=1500, y=900, width=60, height=30)


def note(name):
    return lambda event: events.append([name, event.x_root, event.y_root])


pad = tk.Frame(root, background="#d0d8ff")
pad.place(x=200, y=400, width=1000, height=500)
for sequence in ("Button-1", "Double-Button-1", "Button-3", "Button-4", "Button-5", "ButtonRelease-1"):
    pad.bind(f"<{sequence}>", note(sequence))
entry.bind("<Button-1>", lambda event: entry.focus_force())
root.bind("<Control-s>", lambda event: save.invoke())
root.bind("<ButtonPress>", lambda event: held.add(event.num))
root.bind("<ButtonRelease>", lambda event: held.discard(event.num))
root.bind("<KeyPress>", lambda event: held.add(event.keycode))
root.bind("<KeyRelease>", lambda event: held.discard(event.keycode))


def point(x, y):
    root.event_generate("<Motion>", warp=True, x=x, y=y)


def reset():
    point(100, 50)
    root.update()
    pad.unbind("<B1-Motion>")
    entry.delete("1.0", "end")
    entry.focus_force()
    events.clear()


def answer(*_):
    if not (line := sys.stdin.readline()):
        return root.destroy()
    exec(line)
    root.update()
    print(json.dumps({"events": events, "held": sorted(held), "text": entry.get("1.0", "end-1c")}), flush=True)


root.tk.createfilehandler(sys.stdin, tk.READABLE, answer)
root.mainloop()
