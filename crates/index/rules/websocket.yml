# Socket.IO, SignalR and STOMP.
frameworks:
  Socket.IO: [socket.io, flask-socketio, python-socketio]
when: [socket, Socket]
rules:
  - { gives: socket-server, text: '["'']socket\.io["'']|flask_socketio|socketio\.(Async)?Server|@WebSocketGateway' }
  - { gives: socket-server, text: ':\s*Hub\b|@MessageMapping|SimpMessagingTemplate', when: [Hub, MessageMapping, SimpMessagingTemplate] }
  - { gives: socket-send, call: emit, receiver: &socket '(?i)socket|^(io|sio|nsp|this\.server)\b', name: '0' }
  - { gives: socket-send, call: emit, languages: [python], when: [flask_socketio], not_receiver: '.', name: '0' }
  - { gives: socket-receive, call: 'on|once', receiver: *socket, name: '0' }
  - { gives: socket-receive, annotation: 'on|SubscribeMessage', name: '0' }
  - { gives: socket-send, call: SendAsync, receiver: Clients, when: [Clients], languages: [csharp], name: '0' }
  - { gives: socket-receive, call: 'on|On', receiver: '(?i)connection', when: [HubConnection], name: '0' }
  - { gives: socket-send, call: 'convertAndSend', receiver: 'SimpMessagingTemplate', when: [SimpMessagingTemplate], name: '0' }
  - { gives: socket-send, annotation: SendTo, when: [MessageMapping], name: '0' }
  - { gives: socket-receive, call: subscribe, receiver: '(?i)stomp', when: [tomp], name: '0' }
  - { gives: socket-receive, weak: true, call: 'on|once', receiver: &peer '^(client|conn|connection|s)( |$)', name: '0' }
  - { gives: socket-send, weak: true, call: emit, receiver: *peer, name: '0' }
examples:
  - file: chat.js
    code: |
      const io = require('socket.io')(server);
      io.on('join', (socket) => socket.to(room).emit('chat:joined', user));
      emitter.emit('tick');
      process.on('exit', stop);
    finds: ['socket-server {}', 'socket-receive join', 'socket-send chat:joined']
