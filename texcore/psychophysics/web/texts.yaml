# Everything that a participant reads, except the consent. Pass an edited copy to `texcore experiment build --texts`.
# A key that you delete keeps its English text. A page's first line is its title; a blank line starts a paragraph.
# Keep the names in braces. The text is shown as it is, never as HTML.
language: en
title: Texture study
progress: Progress

keyboard: |
  A keyboard is needed
  This study needs a computer with a keyboard. Press an arrow key to go on, or open the same link on a computer.
device: |
  A computer is needed
  This study needs a computer with a keyboard, a screen of at least {width} × {height} pixels, and a browser that allows full screen.

  Please open the same link on such a computer. If you are on one, reset the browser's zoom and reload this page.
no_device_button: I have no such computer
same_person: |
  Have you been here before?
  Someone has already started this study in this browser. Was it you?
same_person_button: Yes, it was me
other_person_button: No, I am new

consent_title: Consent
agree_button: I agree
disagree_button: I do not agree
vision: |
  Your vision
  Is your vision normal, or corrected to normal with glasses or lenses?
epilepsy: |
  Your health
  This study shows briefly flashed patterns. Have you ever had epilepsy?
yes_button: "Yes"
no_button: "No"
no_consent: |
  Thank you
  You have chosen not to take part. Nothing has been stored.
screen_out: |
  Thank you
  Unfortunately, you cannot take part in this study. Nothing has been stored.
return_study: Please return the study, and close this page.
redirect: You are being sent back now.
taken_part: |
  You have already taken part
  Each person can take part once. If you did not finish, open this link in the browser in which you started.
full: |
  This study is full
  Please return the study, and close this page.

calibration: |
  Your screen
  First we measure your screen, and your distance from it. You need a bank card, or another card of that size.

  Sit as you will for the whole study, and keep that distance.
calibration_card: Hold the card against the screen. Drag the red corner until the rectangle is the size of the card.
calibration_card_button: The sizes match
calibration_distance: |
  Cover your right eye, and look at the black square with your left eye.

  Press the space bar to start the red ball. Keep looking at the square, and press the space bar again as soon as the ball disappears.
calibration_remaining: "Measurements left:"
calibration_result: |
  Your distance
  Your eyes are about {centimetres} cm from the screen. Is that right?
calibration_failed: |
  Please measure again
  The measurement did not give a plausible distance.
calibration_repeat_button: Measure again

instructions: |
  Instructions
  Look at the red cross. Three round patterns flash around it. Two are of one kind, and one is odd.

  If you are unsure, guess. Please stay on this page.
keys: |
  Press the arrow key for the odd one:
  ←  for the left one
  →  for the right one
  ↓  for the bottom one
fullscreen_button: Enter full screen
practice: |
  Practice
  After each answer, a ring shows which one was odd.
practice_button: Practise
feedback_correct: Correct
feedback_wrong: "Not this time: the ringed one was odd"
start: |
  The study
  There is no feedback. Number of blocks: {blocks}.
start_button: Start
break: |
  Break
  You have done {done} of {blocks} blocks. Rest for a moment.
continue_button: Continue
resume: |
  Welcome back
  Your answers so far are saved.
paused: |
  Paused
  This study runs in full screen only.
paused_button: Return to full screen
too_small: |
  The patterns do not fit
  Reset the browser's zoom (Ctrl+0, or ⌘0 on a Mac), or use a larger screen. The study goes on as soon as they fit.
too_far: |
  The patterns do not fit
  Please sit closer to the screen, and measure again.
other_tab: |
  This study is open elsewhere
  It has been opened in another tab or window. You can close this one.
other_tab_button: Continue here instead

connecting: |
  Connecting
  Please keep this page open.
loading: |
  Loading
  The next images are on their way.
saving: |
  Saving your answers
  Please keep this page open until they have all arrived.
connection_lost: The connection is lost. Keep this page open, and it will go on when the connection is back.
finished: |
  Thank you
  All your answers are saved.
close_page: You may close this page.
error: |
  The study cannot go on
  {reason}

  Please tell the researcher.
