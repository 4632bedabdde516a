name: Finding a face
model: faces
mode: semi-viewed
answers: 40
participants: 200
targets: 20

arms:
  - name: ideal-point
    aids: {stop: no}
  - name: paper
    strategy: pbig

practice: 3
rating: yes

consent: |
  This study is about finding a picture by comparing others. It takes about five minutes.

  We store your answers, how long each took, and your Prolific id, so that we can pay you.

  You can withdraw at any time, which erases your answers.
training_consent: My answers may also be used to train better search methods.
debrief: |
  We are comparing two ways of choosing the pictures that you saw. All were made by a computer.

codes:
  completed: CFACES01
  declined: CFACES02
  withdrawn: CFACES03
